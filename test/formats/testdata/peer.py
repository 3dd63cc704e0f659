"""Writes Avro with fastavro and Confluent's serializers, and checks what Weir made of it."""

import datetime
import decimal
import json
import sys
import uuid
from typing import Any

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

TYPES: dict[str, Any] = {
    "id": "long",
    "ok": "boolean",
    "half": "float",
    "note": ["null", "string"],
    "raw": "bytes",
    "state": {"type": "enum", "name": "State", "symbols": ["OPEN", "PAID"]},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    "wide": {"type": "fixed", "name": "Wide", "size": 12, "logicalType": "decimal", "precision": 26, "scale": 3},
    "key": {"type": "string", "logicalType": "uuid"},
    "day": {"type": "int", "logicalType": "date"},
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "tags": {"type": "map", "values": {"type": "array", "items": "int"}},
    "either": ["string", "long", "double"],
    "next": ["null", {"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}],
}
SCHEMA = {"type": "record", "name": "All", "namespace": "x.y", "fields": [{"name": n, "type": t} for n, t in TYPES.items()]}
ROWS = [
    {
        "id": -(2**63) + i,
        "ok": i % 2 == 0,
        "half": i / 2,
        "note": f"é{i}" if i % 3 else None,
        "raw": b"\xff\x00",
        "state": ["OPEN", "PAID"][i % 2],
        "price": decimal.Decimal("12.34") - i,
        "wide": decimal.Decimal("-12345678901234567890.123") + i,
        "key": uuid.UUID(int=i),
        "day": datetime.date(1969, 12, 31) + datetime.timedelta(days=i),
        "at": datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc) + datetime.timedelta(milliseconds=i),
        "tags": {f"k{n}": list(range(n)) for n in range(i % 3)},
        "either": ["7", 7, 7.5][i % 3],
        "next": {"next": {"next": None}} if i % 2 else None,
    }
    for i in range(2000)
]
CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2"]
EVENT = {"id": 7, "tags": ["a"], "at": {"city": "München"}}


def from_json(line: str) -> dict[str, Any]:
    row: dict[str, Any] = json.loads(line, parse_float=decimal.Decimal)
    assert row["raw"] == "/wA="
    times = {"day": datetime.date.fromisoformat(row["day"]), "at": datetime.datetime.fromisoformat(row["at"])}
    return row | times | {"raw": b"\xff\x00", "key": uuid.UUID(row["key"])}


def write() -> None:
    with open("all.avsc", "w") as text:
        json.dump(SCHEMA, text)
    for codec in CODECS:
        with open(f"peer-{codec}.avro", "wb") as out:
            fastavro.writer(out, SCHEMA, ROWS, codec=codec)
        print(f"peer-{codec}.avro")


def check() -> None:
    for codec in CODECS:
        assert [from_json(line) for line in open(f"peer-{codec}.avro.json")] == ROWS, codec
    for codec in ["zstd", "snappy", "deflate", "none"]:
        assert list(fastavro.reader(open(f"weir-{codec}.avro", "rb"))) == ROWS, codec
    for got, row in zip(fastavro.reader(open("inferred.avro", "rb")), ROWS, strict=True):
        got |= {name: got[name] and json.loads(got[name]) for name in ["tags", "either", "next"]}
        assert got | {"key": uuid.UUID(got["key"])} == row, (got, row)


def context(topic: str) -> SerializationContext:
    return SerializationContext(topic, MessageField.VALUE)


BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def serialize(url: str) -> None:
    client = SchemaRegistryClient({"url": url})
    print(AvroSerializer(client, json.dumps(SCHEMA), conf=BY_TOPIC)(ROWS[5], context("theirs0")).hex())
    event_schema = json.dumps({"title": "Event", "type": "object"})
    print(JSONSerializer(event_schema, client, conf=BY_TOPIC)(EVENT, context("theirs1")).hex())


def deserialize(url: str, row: str, theirs: str, ours: str, event: str, *events: str) -> None:
    client = SchemaRegistryClient({"url": url})
    assert from_json(row) == ROWS[5], row
    read = AvroDeserializer(client, conf=BY_TOPIC)
    assert read(bytes.fromhex(theirs), context("theirs0")) == ROWS[5]
    assert read(bytes.fromhex(ours), context("ours0")) == ROWS[5] | {"key": str(ROWS[5]["key"])}
    assert json.loads(event) == EVENT and len(events) == 2
    for topic, message in zip(["theirs1", "ours1"], events):
        assert JSONDeserializer(None, schema_registry_client=client, conf=BY_TOPIC)(bytes.fromhex(message), context(topic)) == EVENT


COMMANDS: dict[str, Any] = {"write": write, "check": check, "serialize": serialize, "deserialize": deserialize}
COMMANDS[sys.argv[1]](*sys.argv[2:])
