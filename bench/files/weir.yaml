source:
  file:
    path: ${INPUT}
steps:
  - filter: status = 'paid' and quantity >= 2
  - select:
      order_id: order_id
      customer_id: customer_id
      country: shipping.country
      total_cents: quantity * price_cents
      tier: >-
        case when quantity * price_cents >= 100000 then 'gold'
             when quantity * price_cents >= 30000 then 'silver'
             else 'bronze' end
sink:
  file:
    path: ${OUTPUT}
