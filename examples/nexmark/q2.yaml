# Selection: the bids for a few auctions.
source:
  file:
    path: data/bids.ndjson
steps:
  - filter: auction % 123 = 0
  - select: [auction, price]
sink:
  file:
    path: out/q2.ndjson
