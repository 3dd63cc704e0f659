name: ${GROUP}
source:
  kafka:
    brokers: ${BROKERS}
    topics: sensors
    format: avro
    registry: ${REGISTRY}
steps:
  - explode: {field: events, as: event}
  - filter: event.unit != 'drop' and (event.quality is null or event.quality >= 0.2)
  - select:
      batch_id: batch_id
      seq: event.seq
      sensor: sensor
      region: coalesce(region, '')
      name: upper(event.name)
      unit: event.unit
      value: event.value
      value_scaled: event.value * 1000 // (event.seq + 1)
      quality: event.quality
      tags: event.tags
      batch_ts: batch_ts_ms
      send_ts: send_ts_us
sink:
  clickhouse:
    url: ${CLICKHOUSE}
    table: readings
    batch: {rows: 262144, size: 32MiB}
checkpoint:
  interval: 5s
