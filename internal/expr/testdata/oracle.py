"""Runs the JSON list of SQL statements on standard input in DuckDB.

Writes a JSON list that has, for each statement, its rows or its error.
"""

import json
import sys

import duckdb


def run(db: duckdb.DuckDBPyConnection, sql: str) -> dict[str, object]:
    try:
        return {"rows": db.execute(sql).fetchall()}
    except duckdb.Error as error:
        return {"error": str(error)}


def main() -> None:
    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    statements: list[str] = json.load(sys.stdin.buffer)
    json.dump([run(db, sql) for sql in statements], sys.stdout)


if __name__ == "__main__":
    main()
