# Currency conversion: each bid, with its price in euros.
source:
  file:
    path: data/bids.ndjson
steps:
  - select:
      - auction
      - bidder
      - price: 0.908 * price
      - ts
      - extra
sink:
  file:
    path: out/q1.ndjson
