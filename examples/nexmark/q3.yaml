# Local item suggestion: who in Oregon, Idaho or California sells in category 10?
sources:
  auctions:
    file:
      path: data/auctions.ndjson
    steps:
      - filter: category = 10
      - select: [id, seller, ts]
    time: ts
    max_out_of_order: 4s
  persons:
    file:
      path: data/persons.ndjson
    steps:
      - filter: state in ('OR', 'ID', 'CA')
      - select: [id, name, city, state, ts]
    time: ts
    max_out_of_order: 4s
steps:
  - join:
      with: persons
      match: {seller: id}
      within: 1h
      into: person
  - select: [person.name, person.city, person.state, id]
sink:
  file:
    path: out/q3.ndjson
