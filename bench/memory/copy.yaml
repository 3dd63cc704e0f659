source:
  file:
    path: ${INPUT}
