# Writes the three files that the queries read.
source:
  generate:
    kind: nexmark
    count: ${EVENTS:-300000}
sinks:
  persons:
    when: kind = 'person'
    file:
      path: data/persons.ndjson
  auctions:
    when: kind = 'auction'
    file:
      path: data/auctions.ndjson
  bids:
    when: kind = 'bid'
    file:
      path: data/bids.ndjson
