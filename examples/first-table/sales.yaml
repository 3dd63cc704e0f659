source:
  kafka:
    brokers: 127.0.0.1:9092
    topics: [orders]
steps:
  - filter: status = 'paid'
  - select:
      - order_id
      - ts
      - shipping.country
      - total_cents: quantity * price_cents
sink:
  postgres:
    url: ${POSTGRES_URL}
    table: sales
    create: true
delivery: exactly_once
