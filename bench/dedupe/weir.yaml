source:
  file:
    path: ${INPUT}
steps:
  - dedupe: {key: id, within: 24h}
sink:
  file:
    path: ${OUTPUT}
