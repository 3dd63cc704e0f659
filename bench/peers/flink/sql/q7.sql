SELECT auction, bidder, price, ts, extra
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, ts) AS place
  FROM TUMBLE(TABLE timed_bids, DESCRIPTOR(t), INTERVAL '10' SECOND))
WHERE place <= 1
