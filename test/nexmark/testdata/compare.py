"""Compares each out/QUERY.ndjson of a folder with its view in answers.sql: FOLDER QUERY..."""

import os
import sys
from pathlib import Path

import duckdb

answers = Path(__file__).with_name("answers.sql").read_text()
os.chdir(sys.argv[1])
duckdb.execute(answers)
faults: list[str] = []
for query in sys.argv[2:]:
    duckdb.execute(f"create or replace table want as from {query}")
    want = duckdb.table("want")
    columns = dict(zip(want.columns, map(str, want.types)))
    if not len(want):
        faults.append(f"{query}: DuckDB's answer is empty")
    path = f"out/{query}.ndjson"
    got = f"from read_json('{path}', columns = {columns})"
    for fault, a, b in (("lacks", "from want", got), ("should not have", got, "from want")):
        if rows := duckdb.sql(f"({a}) except all ({b}) limit 3").fetchall():
            faults.append(f"{path} {fault} {rows}")
sys.exit("\n".join(faults) or None)
