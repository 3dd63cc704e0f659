create table persons as select *, epoch_ms(ts) as t from 'data/persons.ndjson';
create table auctions as select *, epoch_ms(ts) as t from 'data/auctions.ndjson';
create table bids as select *, epoch_ms(ts) as t from 'data/bids.ndjson';

create view q1 as select auction, bidder, 0.908 * price as price, ts, extra from bids;

create view q2 as select auction, price from bids where auction % 123 = 0;

create view q3 as
select name, city, state, auctions.id
from auctions join persons on seller = persons.id
where category = 10 and state in ('OR', 'ID', 'CA');

create view q5 as
select time_bucket(interval 2 seconds, t) - to_seconds(2 * back) as window_start, auction, count(*) as bids
from bids, range(5) as hops(back)
group by window_start, auction
qualify row_number() over (partition by window_start order by count(*) desc, auction) = 1;

create view q7 as
select auction, bidder, price, ts, extra from bids
qualify row_number() over (partition by ts // 10000 order by price desc, ts) = 1;

create view q8 as
select id, name, time_bucket(interval 10 seconds, t) as window_start from persons
where exists (from auctions where seller = persons.id and auctions.ts // 10000 = persons.ts // 10000);

create view q11 as
with paused as (select *, ts - lag(ts) over (partition by bidder order by ts) >= 10000 as after_pause from bids),
numbered as (select *, count(*) filter (after_pause) over (partition by bidder order by ts) as session from paused)
select bidder, count(*) as bids, min(t) as window_start, max(t) + interval 10 seconds as window_end
from numbered group by bidder, session;
