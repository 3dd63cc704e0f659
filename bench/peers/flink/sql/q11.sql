SELECT bidder, COUNT(*) AS bids, window_start, window_end
FROM SESSION(TABLE timed_bids PARTITION BY bidder, DESCRIPTOR(t), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end
