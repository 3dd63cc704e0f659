# Stands in for Debezium, with its JSON converter and schemas turned off.
source:
  file:
    path: events.ndjson
sink:
  kafka:
    brokers: 127.0.0.1:9092
    topic: shop.public.accounts
    key: |
      {'id': coalesce(after.id, before.id, tombstone)}
    delete_when: tombstone is not null
