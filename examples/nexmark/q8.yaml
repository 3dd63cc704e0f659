# New users: who opened an auction in the same 10 s in which they signed up?
# A person and their auctions meet in one window, which joins them.
sources:
  persons:
    file:
      path: data/persons.ndjson
    steps:
      - select: [kind, id, name, ts]
    time: ts
    max_out_of_order: 4s
  auctions:
    file:
      path: data/auctions.ndjson
    steps:
      - select: [kind, id: seller, ts]
    time: ts
    max_out_of_order: 4s
steps:
  - window:
      key: id
      tumble: 10s
      compute:
        name: max(name)
        auctions: count(*) filter (where kind = 'auction')
  - filter: name is not null and auctions > 0
  - select: [id, name, window_start]
sink:
  file:
    path: out/q8.ndjson
