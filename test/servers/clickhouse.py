"""ClickHouse's HTTP interface, as far as clients that insert need it, in front of chdb.

Usage: clickhouse.py PORT FOLDER. Queries, settings and data go to the engine as they came.
The frames of a compressed body are unpacked here, and their checksums are not checked.
"""

import base64
import os
import re
import struct
import sys
import tempfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pyarrow
from chdb import _chdb

PORT, FOLDER = int(sys.argv[1]), sys.argv[2]
USERS = {"default": "", "writer": "s3cret"}
CODECS = {0x82: "lz4_raw", 0x90: "zstd"}
NOT_SETTINGS = {"query", "database", "decompress", "compress", "default_format", "wait_end_of_query", "query_id"}
STATUSES = {16: 500, 27: 400, 47: 404, 60: 404, 62: 400, 81: 404, 115: 404, 117: 400, 516: 403}
INSERT = re.compile(r"\s*(INSERT\s.*)\sFORMAT\s+(\w+)\s*", re.I | re.S)
FORMAT = re.compile(r"(.*)\sFORMAT\s+(\w+)\s*", re.I | re.S)


def frames(body: bytes) -> Iterator[bytes]:
    view, at = memoryview(body), 0
    while at < len(body):
        method, packed, size = struct.unpack_from("<BII", body, at + 16)
        data = view[at + 25 : at + 16 + packed]
        yield pyarrow.decompress(data, size, CODECS[method], asbytes=True) if method in CODECS else bytes(data)
        at += 16 + packed


def quoted(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def execute(params: dict[str, str], body: bytes) -> bytes:
    parts = list(frames(body)) if params.get("decompress") == "1" else [body]
    session = _chdb.connect(FOLDER)
    try:
        if "database" in params:
            session.query("USE " + quoted(params["database"], "`"))
        values = {k.removeprefix("param_"): v for k, v in params.items() if k.startswith("param_")}
        settings = [f"{k} = " + quoted(v, "'") for k, v in params.items() if k not in NOT_SETTINGS and not k.startswith("param_")]
        if settings:
            session.query("SET " + ", ".join(settings))
        query = params.get("query", "")
        if insert := INSERT.fullmatch(query):
            # Not chdb's streaming insert: that reports success when a constraint is broken.
            with tempfile.NamedTemporaryFile(dir=os.path.dirname(FOLDER)) as data:
                data.writelines(parts)
                data.flush()
                result = session.query(f"{insert[1]} FROM INFILE " + quoted(data.name, "'") + f" FORMAT {insert[2]}")
        else:
            query, form = query + b"".join(parts).decode(), params.get("default_format", "TabSeparated")
            if named := FORMAT.fullmatch(query):
                query, form = named[1], named[2]
            result = session.query(query, form, params=values)
        if result.has_error():
            raise RuntimeError(result.error_message())
        return b"" if insert else result.bytes()
    finally:
        session.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionError("the body is cut short")
        return data

    def body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.exactly(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.exactly(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def admitted(self) -> bool:
        user, password = self.headers.get("X-ClickHouse-User", "default"), self.headers.get("X-ClickHouse-Key", "")
        if basic := self.headers.get("Authorization"):
            user, _, password = base64.b64decode(basic.removeprefix("Basic ")).decode().partition(":")
        return USERS.get(user) == password

    def do_POST(self) -> None:
        body, params = self.body(), dict(parse_qsl(urlsplit(self.path).query))
        try:
            if not self.admitted():
                raise RuntimeError("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
            answer = execute(params, body) if body or "query" in params else b"Ok.\n"
            self.send_response(200)
        except RuntimeError as error:
            found = re.search(r"Code: (\d+).*", str(error), re.S)
            code, answer = (int(found[1]), found[0].encode()) if found else (1001, str(error).encode())
            self.send_response(STATUSES.get(code, 500))
            self.send_header("X-ClickHouse-Exception-Code", str(code))
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


engine = _chdb.connect(FOLDER)  # it runs for as long as one session is open
ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
