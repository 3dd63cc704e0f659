# Highest bid: that of each 10 s, or of equal ones the earliest.
source:
  file:
    path: data/bids.ndjson
  time: ts
  max_out_of_order: 4s
steps:
  - window:
      tumble: 10s
      compute:
        bid: >-
          arg_max({auction: auction, bidder: bidder, price: price, ts: ts, extra: extra}, price)
  - select: [bid.auction, bid.bidder, bid.price, bid.ts, bid.extra]
sink:
  file:
    path: out/q7.ndjson
