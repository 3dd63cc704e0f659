"""Writes Parquet of every type with DuckDB, and checks what Weir made of it."""

import glob
import json
import sys

import duckdb

ROWS = 5000
COLUMNS = {
    "b": "i % 3 = 0",
    "i8": "(i % 256 - 128)::tinyint",
    "i16": "(i - 2500)::smallint",
    "i32": "(i * 858993 - 2147483648)::integer",
    "i64": "(i::hugeint * 3689348814741910 - 9223372036854775808)::bigint",
    "u8": "(i % 256)::utinyint",
    "u16": "(i * 13)::usmallint",
    "u32": "(4294967295 - i)::uinteger",
    "u64": "(18446744073709551615 - i)::ubigint",
    "f32": "(i / 8)::float",
    "f64": "[i / 7, -1e300, 'inf'::double, 'nan'::double][i % 4 + 1]",
    "d4": "((i - 2500) * 0.01)::decimal(4,2)",
    "d18": "(i * 123456.789012)::decimal(18,6)",
    "d38": "(['-', ''][i % 2 + 1] || i || '12345678901234567890123.0123456789')::decimal(38,10)",
    "few": "['München', '', '東京', 'a \"b\"' || chr(10)][i % 4 + 1]",
    "many": "md5(i::text)",
    "e": "['x', 'y'][i % 2 + 1]::enum('x', 'y')",
    "id": "md5(i::text)::uuid",
    "blob": "unhex(md5(i::text))",
    "day": "date '1960-01-01' + (i * 9)::integer",
    "clock": "time '00:00:00' + to_microseconds(i * 17000001)",
    "ts": "timestamp '1969-12-01' + to_microseconds(i * 987654321)",
    "ts_ms": "(timestamp '2026-01-01' + to_milliseconds(i))::timestamp_ms",
    "ts_ns": "(timestamp '2026-01-01' + to_microseconds(i))::timestamp_ns",
    "tz": "timestamptz '2026-06-01 12:00:00+02' + to_seconds(i)",
    "span": "to_months((i % 30)::integer) + to_days((i % 9)::integer) + to_milliseconds(i)",
    "j": "json_object('a', [i, null])",
    "ints": "[case when n <> 1 then n * i end for n in range(i % 4)]",
    "lists": "[[['a'], [], null][n + 1] for n in range(i % 4)]",
    "s": "{'a': nullif(i % 5, 0), 'in': case when i % 2 = 0 then {'l': [i]} end}",
    "structs": "[case when n > 0 then {'n': n, 't': [i::text]} end for n in range(i % 3)]",
    "m": "map_from_entries([(n * 10, [i]) for n in range((i + 2) % 3)])",
}


def write(db: duckdb.DuckDBPyConnection) -> None:
    for n, codec in enumerate(["snappy", "zstd", "gzip", "brotli", "lz4", "uncompressed"]):
        version = f"v{n % 2 + 1}"
        name = f"duck-{codec}-{version}.parquet"
        db.sql(f"copy t to '{name}' (compression {codec}, parquet_version {version}, row_group_size 2048)")
        print(name)


def same(db: duckdb.DuckDBPyConnection, source: str, spelled: dict[str, str]) -> None:
    assert db.sql(f"select count(distinct i), count(*) from {source}").fetchall() == [(ROWS, ROWS)], source
    for name, kind, *_ in db.sql("describe t").fetchall():
        theirs = spelled.get(name, "{}").format(f"w.{name}")
        ours = f"t.{name}"
        if name == "m" and "json" not in source and "typed" not in source:
            # A map's keys have become the fields of a struct.
            theirs, ours = "[w.m['0'], w.m['10']]", "[t.m[0], t.m[10]]"
        else:
            theirs = f"({theirs})::{kind}"
        wrong = db.sql(f"select {ours}::text, {theirs}::text from t join {source} w using (i) where {ours} is distinct from {theirs}")
        assert not wrong.fetchall(), (source, name, wrong.fetchall()[:3])


def check(db: duckdb.DuckDBPyConnection) -> None:
    texts = glob.glob("duck-*.json")
    assert len(texts) == 6 and len({open(name).read() for name in texts}) == 1
    nested = ["j", "ints", "lists", "s", "structs", "m"]
    as_text = {name: "json" if name in nested else "text" for name in COLUMNS} | {"i": "bigint"}
    with open("quoted.json", "w") as out:  # DuckDB would read a long decimal as a double
        out.writelines(json.dumps(json.loads(line, parse_float=str)) + "\n" for line in open(texts[0]))
    db.sql(f"create table from_json as from read_json('quoted.json', columns={as_text})")
    same(db, "from_json", {"blob": "from_base64({})"})
    for codec in ["zstd", "snappy", "gzip", "none"]:
        same(db, f"'weir-{codec}.parquet'", {"j": "to_json({})"})
    same(db, "'typed.parquet'", {})

    types = {name: kind for name, kind, *_ in db.sql("describe 'typed.parquet'").fetchall()}
    want = {name: kind for name, kind, *_ in db.sql("describe t").fetchall()}
    assert list(types) == list(want)
    for name in "b i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 d4 d18 d38 many blob day tz span j".split():
        assert types[name] == want[name], (name, types[name])
    for name in ["i64", "u32", "u64", "d4", "d38", "many", "day"]:
        stated = f"select stats_min_value, stats_max_value, stats_null_count from parquet_metadata('typed.parquet') where path_in_schema = '{name}'"
        true = f"select min({name})::text, max({name})::text, count(*) - count({name}) from t"
        assert db.sql(stated).fetchall() == db.sql(true).fetchall(), (name, db.sql(stated).fetchall())
    # Wrong statistics would make it skip rows.
    for condition in ["f64 > 100", "f64 < 0", "isnan(f64)", "f64 = 'nan'", "u32 > 4294967000", "d38 < 0", "few = ''", "span > interval 1 year", "b is null"]:
        counts = [db.sql(f"select count(*) from {source} where {condition}").fetchall() for source in ["t", "'typed.parquet'"]]
        assert counts[0] == counts[1] != [(0,)], (condition, counts)


def main() -> None:
    db = duckdb.connect(config={"threads": 1})
    db.sql("set timezone = 'UTC'")
    # Each column has nulls, and some have one in the first row.
    columns = [f"case when (i + {n}) % 11 > 0 then {e} end as {name}" for n, (name, e) in enumerate(COLUMNS.items(), 2)]
    db.sql(f"create table t as select i, {', '.join(columns)} from range({ROWS}) r(i)")
    {"write": write, "check": check}[sys.argv[1]](db)


main()
