"""Writes Parquet in the ways of Arrow and Spark, and checks what Weir made of it."""

import datetime
import decimal
import json
import sys
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

N = range(3000)
START = datetime.datetime(1969, 12, 31, tzinfo=datetime.timezone.utc)
TABLE = pa.table(
    {
        "n": pa.array([i * i - 50 if i % 7 else None for i in N], pa.int32()),
        "big": [(-1) ** i * (2**63 - 1 - i) for i in N],
        "flag": [i % 5 == 0 if i % 3 else None for i in N],
        "half": pa.array([(i % 64 - 32) / 4 for i in N]).cast(pa.float16()),
        "ratio": [i / 3 for i in N],
        "text": [f"é-{i // 3}" for i in N],
        "more": [str(i) * (i % 4) for i in N],
        "price": pa.array([decimal.Decimal(i - 99) / 100 for i in N], pa.decimal128(7, 2)),
        "wide": pa.array([decimal.Decimal(f"-{i}{'7' * 45}.5") for i in N], pa.decimal256(60, 1)),
        "at": pa.array([START + datetime.timedelta(minutes=i, microseconds=1) for i in N], pa.timestamp("us", "UTC")),
        "nothing": pa.nulls(len(N)),
        "lists": [[[{"k": i}, None], None, []][: i % 4] if i % 5 else None for i in N],
        "labels": pa.array([[("a", i), ("b", None)] for i in N], pa.map_(pa.string(), pa.int64())),
    }
)
ENCODINGS = {
    "n": "DELTA_BINARY_PACKED",
    "big": "DELTA_BINARY_PACKED",
    "flag": "RLE",
    "half": "BYTE_STREAM_SPLIT",
    "ratio": "BYTE_STREAM_SPLIT",
    "text": "DELTA_BYTE_ARRAY",
    "more": "DELTA_LENGTH_BYTE_ARRAY",
    "wide": "DELTA_BYTE_ARRAY",
}
WAYS: dict[str, dict[str, Any]] = {
    "plain": {"compression": "none", "use_dictionary": False, "write_page_checksum": True},
    "spark": {"use_deprecated_int96_timestamps": True, "version": "1.0", "use_compliant_nested_type": False},
    "second": {"data_page_version": "2.0", "compression": "zstd", "store_decimal_as_integer": True},
    "overflow": {"dictionary_pagesize_limit": 500, "compression": "lz4"},
    "encoded": {"use_dictionary": False, "column_encoding": ENCODINGS, "compression": "gzip"},
}


def write() -> None:
    for name, way in WAYS.items():
        pq.write_table(TABLE, f"arrow-{name}.parquet", row_group_size=1700, data_page_size=700, write_batch_size=150, **way)
        print(f"arrow-{name}.parquet")


def check() -> None:
    want = [row | {"labels": dict(row["labels"])} for row in TABLE.to_pylist()]
    for name in WAYS:
        rows = [json.loads(line, parse_float=decimal.Decimal) for line in open(f"arrow-{name}.parquet.json")]
        for got, row in zip(rows, want, strict=True):
            got |= {"at": datetime.datetime.fromisoformat(got["at"]), "ratio": float(got["ratio"])}
            assert got == row, (name, got, row)
    for got, row in zip(pq.read_table("weir.parquet", page_checksum_verification=True).to_pylist(), want, strict=True):
        assert got | {"wide": decimal.Decimal(got["wide"])} == row, (got, row)


{"write": write, "check": check}[sys.argv[1]]()
