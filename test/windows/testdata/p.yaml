source:
  file:
    path: in.ndjson
    follow: ${FOLLOW:-false}
  time: epoch_ms(t)
  # more keys
checkpoint: {interval: 20ms}
sinks:
  tumble:
    steps:
      - window:
          key: k
          tumble: 5m
          compute: &all
            n: count(*)
            xs: count(x)
            users: count(distinct u)
            total: sum(x) filter (where x % 3 != 0)
            money: sum(price::decimal(12,2))
            mean: avg(x)
            low: min(x)
            high: max(u)
            oldest: first(x)
            newest: last(x)
            cheapest: arg_min(id, x)
            dearest: arg_max(id, x)
            ids: list(id) filter (where x > 20)
            about_users: approx_count_distinct(u)
            about_price: approx_quantile(price, 0.75)
    file: {path: tumble.ndjson}
  hop:
    steps:
      - window: {key: k, hop: {size: 50s, every: 20s}, compute: *all}
    file: {path: hop.ndjson}
  session:
    steps:
      - window: {key: k, session: 2s, compute: *all}
    file: {path: session.ndjson}
  daily:
    steps:
      - window:
          key:
            - day: epoch_ms(t)::date
            - odd: id % 2 = 1
          tumble: 1d
          compute: *all
    file: {path: daily.ndjson}
  chained:
    steps:
      - window: {key: k, session: 2s, compute: {n: count(*)}}
      - window: {tumble: 10s, compute: {n: sum(n)}}
      - window:
          hop: {size: 1m, every: 30s}
          compute:
            rate: sum(n) / (epoch(window_end) - epoch(window_start))
            ns: list(n)
    file: {path: chained.ndjson}
  hot:
    steps:
      - window: {key: k, hop: {size: 10s, every: 4s}, compute: {n: count(*)}}
      - top: {n: 3, by: [n desc, k nulls first]}
    file: {path: hot.ndjson}
  best:
    steps:
      - top: {n: 40, by: x desc, key: k}
      - select: [k, id, rank]
    file: {path: best.ndjson}
