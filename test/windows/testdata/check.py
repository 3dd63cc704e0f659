"""Compares what p.yaml has written in this folder with DuckDB's answers."""

import json
import math
import sys
from decimal import Decimal

import duckdb

ALL = """count(*) n, count(x) xs, count(distinct u) users, sum(x) filter (where x % 3 != 0) total,
    sum(price::decimal(12,2)) money, avg(x) mean, min(x) low, max(u) high,
    first(x order by t, id) oldest, last(x order by t, id) newest,
    first(id order by x, t, id) filter (where x is not null) cheapest,
    first(id order by x desc, t, id) filter (where x is not null) dearest,
    list(id order by t, id) filter (where x > 20) ids,
    count(distinct u) about_users, quantile_disc(price, 0.75) about_price"""
TOLERANCE = {"about_users": 0.06, "about_price": 0.008}


def hop(table: str, size: int, every: int) -> str:
    return f"""(select *, (floor(t / {every})::bigint - back) * {every} s, s + {size} e
        from {table}, range({size // every + 1}) r(back) where t < e)"""


def stamp(name: str) -> str:
    return f"strftime(epoch_ms({name}::bigint), '%Y-%m-%dT%H:%M:%S.%g').rtrim('0').rtrim('.') || 'Z'"


SPAN = f"{stamp('s')} window_start, {stamp('e')} window_end"
SESSIONS = """(select *, min(t) over w s, max(t) over w + 2000 e from (
    select *, sum(starts) over (partition by k order by t, id) number from (
        select *, coalesce(t - lag(t) over (partition by k order by t, id) >= 2000, true)::int starts from events))
    window w as (partition by k, number))"""
ENDED = f"(select e - 1 t, count(*) n from {SESSIONS} group by k, e)"
TENS = f"(select e - 1 t, sum(n) n from {hop(ENDED, 10_000, 10_000)} group by e)"
QUERIES = {
    "tumble": f"select k, {SPAN}, {ALL} from {hop('events', 300_000, 300_000)} group by k, s, e",
    "hop": f"select k, {SPAN}, {ALL} from {hop('events', 50_000, 20_000)} group by k, s, e",
    "session": f"select k, {SPAN}, {ALL} from {SESSIONS} group by k, s, e",
    "daily": f"""select epoch_ms(t::bigint)::date::text as day, id % 2 = 1 odd, {SPAN}, {ALL}
        from {hop('events', 86_400_000, 86_400_000)} group by 1, 2, s, e""",
    "chained": f"select {SPAN}, sum(n) / 60 rate, list(n order by t) ns from {hop(TENS, 60_000, 30_000)} group by s, e",
    "hot": f"""select k, {SPAN}, count(*) n, row_number() over (partition by s order by n desc, k nulls first) rank
        from {hop('events', 10_000, 4_000)} group by k, s, e qualify rank <= 3""",
    "best": "select k, id, row_number() over (partition by k order by x desc, id) rank from events qualify rank <= 40",
}


def agree(name: str, got: object, want: object) -> bool:
    if isinstance(want, Decimal):
        return Decimal(str(got)) == want
    if isinstance(got, (int, float)) and (name in TOLERANCE or isinstance(want, float)):
        return math.isclose(got, want, rel_tol=TOLERANCE.get(name, 1e-12))
    return got == want


def identity(row: dict[str, object]) -> str:
    return str([row.get(name) for name in ("k", "day", "odd", "window_start", "rank")])


duckdb.sql("create table events as from 'in.ndjson'")
for sink, query in QUERIES.items():
    answer = duckdb.sql(query)
    wanted = sorted((dict(zip(answer.columns, row)) for row in answer.fetchall()), key=identity)
    with open(f"{sink}.ndjson") as lines:
        written = sorted(map(json.loads, lines), key=identity)
    if not wanted or len(written) != len(wanted):
        sys.exit(f"{sink}: {len(written)} records, and DuckDB has {len(wanted)}")
    for got, want in zip(written, wanted):
        if list(got) != list(want) or not all(agree(name, got[name], want[name]) for name in want):
            sys.exit(f"{sink}:\n got {str(got)[:2000]}\nwant {str(want)[:2000]}")
    print(sink, len(wanted), end="; ")
