# Hot items: every 2 s, the auction with the most bids in the last 10 s.
source:
  file:
    path: data/bids.ndjson
  time: ts
  max_out_of_order: 4s
steps:
  - window:
      key: auction
      hop: {size: 10s, every: 2s}
      compute:
        bids: count(*)
  - top:
      n: 1
      by: [bids desc, auction]
      key: window_start
  - select: [window_start, auction, bids]
sink:
  file:
    path: out/q5.ndjson
