source:
  file:
    path: ${INPUT}
steps:
  - http:
      url: http://${SERVICE}/{key}/{seq}/{ms}
      order_key: key
      into: answer
      concurrency: 256
      timeout: 1m
sink:
  file:
    path: ${OUTPUT}
    format: json
