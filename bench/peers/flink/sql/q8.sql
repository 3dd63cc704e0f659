WITH events AS (
  SELECT id, name, t FROM timed_persons
  UNION ALL
  SELECT seller, CAST(NULL AS STRING), t FROM timed_auctions)
SELECT id, MAX(name) AS name, window_start
FROM TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '10' SECOND)
GROUP BY id, window_start, window_end
HAVING COUNT(name) > 0 AND COUNT(*) > COUNT(name)
