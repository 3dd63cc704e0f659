# User sessions: how many bids did each person make before pausing for 10 s?
source:
  file:
    path: data/bids.ndjson
  time: ts
  max_out_of_order: 4s
steps:
  - window:
      key: bidder
      session: 10s
      compute:
        bids: count(*)
  - select: [bidder, bids, window_start, window_end]
sink:
  file:
    path: out/q11.ndjson
