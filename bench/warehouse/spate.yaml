pipeline:
  name: warehouse
checkpoint:
  interval: 5s
  max_pending_batches: 8192
backpressure:
  max_inflight_bytes: 2GiB # its manual's rule, for these batches and queues
admin:
  listen: none
metrics:
  exporter: none
source:
  kafka:
    brokers: ${BROKERS}
    topic: sensors
    group_id: ${GROUP}
    commit_interval: 5s
    rdkafka:
      auto.offset.reset: earliest
deserializer:
  avro:
    mode: confluent
    registry:
      url: ${REGISTRY}
    prewarm_subjects: [sensors-value]
sink:
  clickhouse:
    table: readings
    format: native
    compression: lz4
    settings: {async_insert: "0"}
    shards:
      - replicas: ["${CLICKHOUSE}"]
    chunk:
      target_bytes: 1MiB
    batch:
      max_rows: 262144
      max_bytes: 32MiB
      linger: 1s
    inflight:
      max_per_shard: 4
