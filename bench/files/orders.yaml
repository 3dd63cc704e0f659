# The input of the files benchmark.
source:
  generate:
    kind: orders
    count: ${ORDERS}
sink:
  file:
    path: ${INPUT}
