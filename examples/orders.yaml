# Prints the large paid orders among a thousand made-up ones.
source:
  generate:
    kind: orders
    count: 1000
steps:
  - set:
      total_cents: quantity * price_cents
  - filter: status = 'paid' and total_cents > 200000
  - select: [order_id, shipping.city, total_cents]
