name: mirror-accounts
source:
  kafka:
    brokers: 127.0.0.1:9092
    topics: [shop.public.accounts]
    key_format: json
steps:
  - select:
      id: meta('key').id
      company: after.company
      balance: cast(after.balance as decimal(12, 2))
      updated: make_timestamp(after.updated)
      op: op
sink:
  postgres:
    url: ${POSTGRES_URL}
    table: accounts
    create: true
    key: id
    delete_when: op = 'd' or meta('tombstone')
