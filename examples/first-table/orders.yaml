# Stands in for a shop that sends its orders to Kafka.
source:
  generate: {kind: orders, count: 10000}
sink:
  kafka:
    brokers: 127.0.0.1:9092
    topic: orders
    key: customer_id
