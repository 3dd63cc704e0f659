CREATE TABLE persons (
  id BIGINT, name STRING, email STRING, credit_card STRING, city STRING, state STRING, ts BIGINT, extra STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '${DATA}/persons.ndjson');

CREATE TABLE auctions (
  id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, ts BIGINT, expires BIGINT,
  seller BIGINT, category BIGINT, extra STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '${DATA}/auctions.ndjson');

CREATE TABLE bids (auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT, extra STRING)
WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '${DATA}/bids.ndjson');

-- Only the queries that have windows pay for time.
CREATE TABLE timed_persons (t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t - INTERVAL '4' SECOND) LIKE persons;

CREATE TABLE timed_auctions (t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t - INTERVAL '4' SECOND) LIKE auctions;

CREATE TABLE timed_bids (t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t - INTERVAL '4' SECOND) LIKE bids
