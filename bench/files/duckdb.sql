-- The columns are declared, so that DuckDB samples nothing and parses only what is used.
copy (
  select order_id, customer_id, shipping.country as country, quantity * price_cents as total_cents,
    case when quantity * price_cents >= 100000 then 'gold'
         when quantity * price_cents >= 30000 then 'silver'
         else 'bronze' end as tier
  from read_json('${INPUT}', format = 'newline_delimited', columns = {
    order_id: 'bigint', customer_id: 'varchar', status: 'varchar', quantity: 'bigint',
    price_cents: 'bigint', shipping: 'struct(country varchar)'})
  where status = 'paid' and quantity >= 2
) to '${OUTPUT}' (format json);
