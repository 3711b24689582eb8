"""Valid inputs to start from. A file's first byte is not part of it: see `targets.preview`."""

import io
import json
import zipfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap, BitMap64

from dashboard import backups
from fuzz.targets import MEMBER, PASSWORD
from tests.tags import formats
from tests.tags.imports.books import formatted, workbook

QUERIES = [
    'vip AND (paid OR NOT "vip") XOR ALL',
    'city IN (Rome, "New \\"York\\"") AND city IS NOT SET OR city != Rome',
    "age BETWEEN -5 AND 70.5 AND age IN (1, 2) OR age >= 18",
    "joined > today-30 OR joined = 2024-03 OR joined <= 2024-03-01",
    "atleast(2, vip, only(vip, paid), segment(best), snapshot(draw))",
    "did(login, last 7 days) OR days(login, 2024-01..2024-03) >= 2",
    "streak(login) BETWEEN 2 AND 3 AND first(login, 2024-03-01..today) OR latest(login, yesterday)",
    'did(buy[amount > 5 AND NOT contains(item.kind, "o")], last 2 hours) OR times(buy) = 0',
    "sum(buy[item.kind IN (shoes, books)].amount, 2024-03) > 1.5 OR avg(buy.amount) <= 3",
    "top(10%, distinct(buy.item.kind), top(2, age)) OR anniversary(joined, next 7 days)",
    "followed_by(login, buy, 24 hours) OR not_followed_by(date(joined), buy, 7 days, 2024-03)",
]
# Spliced into inputs whole, since single bytes seldom add up to them.
WORDS = [
    *(" AND ", " OR ", "NOT ", " IN (", " IS SET", "today+99999", "0001-01-01", "9999-12-31"),
    *("9" * 20, "1e999", "-0", "T23:59:60+14:00", "2月30日", "sep=", "N/A", '""', "\\ud800"),
    *("\r\n", "\ufeff", "\u2028", "\u00a0", "\u200b", "²", "٣", "İ", "ß", "ﷺ", "（", "“", "😀"),
]
_ROWS = [
    ["user_id", "vip", "city", "spend", "day", "tags", "flags"],
    ["1", "yes", "Rome", "$1200.50", "2024-03-01T10:00:00+02:00", "a|b", "5"],
    ["ann", "no", "Köln", "(20)", "2024-04-25", "c", "0x2"],
    ["007", "yes", "Oslo", "1.5E+03", "25 Apr 2024", "d", "0"],
]
_OBJECTS: list[dict[str, object]] = [
    {"user_id": 1, "vip": True, "spend": 0.5, "tags": ["a"], "day": "2024-03-01", "flags": 5}
    | {"home": {"city": "Köln"}},
    {"user_id": 2**53 + 1, "spend": None, "tags": [], "day": "2024-04-25T10:00:00Z"},
]
_URLS = [
    f"{scheme}://me:{PASSWORD}@127.0.0.1:9/{rest}"
    for scheme, rest in {
        "postgresql": "shop?sslmode=disable",
        "mysql": "shop?ssl_disabled=true",
        "https": "hook?a=b",
        "s3": "in?region=eu-west-1&endpoint=http://127.0.0.1:9",
        "sftp": "~/out?host_key=SHA256:abc",
        "redis": "0",
    }.items()
]


def _table(separator: str, width: int = 0) -> str:
    return "".join(separator.join(cell.ljust(width) for cell in row) + "\n" for row in _ROWS)


def _ways(content: bytes, *choices: int) -> list[bytes]:
    return [bytes([choice]) + content for choice in choices]


def _csv() -> list[bytes]:
    quoted = 'Title\nid;tags;n\n1;"[""a"",""b""]";1.234,5\n2;"x\ny";7\n(2 rows)\n'
    rejected = (
        "line;reason;id;n;day;bitsift:id_column=id&decimal=comma&columns:n=number&into:n=m\n"
        "3;Bad. [1=007&2=1.200&3=2024-04-03];7;1.2;4/3/2024\n"
    )
    return [
        *_ways(_table(",").encode(), 0, 1, 2, 3, 5, 128),
        *_ways(_table("\t").encode("utf-16"), 0),
        *_ways(quoted.encode(), 0, 1),
        *_ways(_table(";").encode("cp1252"), 0),
        *_ways(f"Here:\n```csv\n{_table(',')}```\nDone.\n".encode(), 0, 2),
        *_ways(rejected.encode(), 0, 1, 3),
    ]


def _roaring() -> list[bytes]:
    runs = BitMap([1, 5, 70_000, *range(100, 900)])
    runs.run_optimize()
    return _ways(runs.serialize(), 0, 1) + _ways(BitMap64([1, 2**32, 2**63]).serialize(), 2, 3)


def _workbook() -> list[bytes]:
    plain = workbook(Users=[*_ROWS, [2, True, "Rome", 1.5, "2024-03-01", "e", 1]], Notes=[["x"]])
    rows = [["id", "city"], [71, "Rome"], [72], ["#N/A"]]
    styled = formatted(rows, formats={"A2": "0000"}, merged=["B2:B3"], hidden=[3])
    old = [path.read_bytes() for path in sorted(Path(formats.__file__).parent.glob("*.xls"))]
    return _ways(_loose(plain), 1, 5) + [
        seed for book in (_loose(styled), *old) for seed in _ways(book, 6)
    ]


def _loose(book: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(book)) as parts:
        names = [name for name in parts.namelist() if not name.startswith(("docProps", "xl/theme"))]
        return MEMBER.join(name.encode() + b"\n" + parts.read(name) for name in names)


def _json_lines() -> list[bytes]:
    lines = "".join(json.dumps(row) + "\n" for row in _OBJECTS)
    return [*_ways(lines.encode(), 0, 1, 2, 3, 5, 128), *_ways(lines.encode("utf-16"), 0)]


def _json() -> list[bytes]:
    rows = _ways(json.dumps(_OBJECTS).encode(), 0, 1)
    wrapped = _ways(json.dumps({"n": [2], "page": {"data": _OBJECTS}}, indent=1).encode(), 0)
    return [*_ways(b'[1, "ann", 7]', 1, 4), *_ways(b'{"a": [101, 102]}', 5), *rows, *wrapped]


def _parquet() -> list[bytes]:
    """Uncompressed, so that a changed byte is a changed value."""
    table = pa.Table.from_pylist(_OBJECTS).set_column(
        4, "day", [[datetime(2024, 3, 1, tzinfo=UTC)] * 2]
    )
    pq.write_table(table, out := io.BytesIO(), compression="none", store_schema=False)
    pq.write_table(table.select([0, 4]), described := io.BytesIO(), compression="none")
    return _ways(out.getvalue(), 0, 1, 3, 5) + _ways(described.getvalue(), 2)


def _zip() -> list[bytes]:
    loose = MEMBER.join([b"d/users.csv\n" + _table(",").encode(), b"__MACOSX/._users.csv\n"])
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.jsonl"), '{"id": 1}', zipfile.ZIP_DEFLATED)
    return _ways(loose, 0, 128) + _ways(out.getvalue(), 0, 2)


def _backup() -> list[bytes]:
    Path("plain").write_bytes(_table(",").encode() * 20)
    backups.pack(Path("plain"), Path("packed"))
    return _ways(Path("packed").read_bytes(), 0) + _ways(Path("packed").read_bytes()[:-32], 1)


def _tracking() -> list[bytes]:
    common = {"userId": "1", "messageId": "m", "timestamp": "2024-03-01T12:00:00.000Z"}
    held = {"amount": 1.5, "item": {"kind": "shoes"}, "products": [{"sku": 7}], "price": "2"}
    traits = {"vip": False, "age": 7, "joined": "2024-03-01T10:00:00Z", "city": None, "a": [1]}
    track = common | {"type": "track", "event": "buy", "properties": held}
    identify = common | {"type": "identify", "traits": traits, "context": {"traits": {"b": "c"}}}
    batch = {"batch": [track, identify], "sentAt": "2124-03-01T12:00:00Z"}
    return [
        way for body in (track, identify, batch) for way in _ways(json.dumps(body).encode(), 0, 1)
    ]


SEEDS: dict[str, Callable[[], list[bytes]]] = {
    "schedule": lambda: [b"30 6 * * 1-5", b"*/15 0-23/2 1,L JAN-MAR *", b"0 8 * * MON#2"],
    "connection": lambda: [url.encode() for url in _URLS],
    "column": lambda: [b"age", b"vip", b"sum(buy[item.kind = shoes].amount, last 7 days)"],
    "query": lambda: [query.encode() for query in QUERIES],
    "csv": _csv,
    "aligned": lambda: _ways(_table("  ", 26).encode(), 0, 1, 3, 6, 7, 11),
    "list": lambda: _ways(b"user_id\n1\nann\n007\n4294967296\n", 0, 1, 2, 3, 4, 128),
    "int64-json": lambda: [b'\0{"a": [5, "-1"], "b": {"0": "5", "70000": 1}}', b"\1[5, 1]"],
    "json": _json,
    "jsonl": _json_lines,
    "parquet": _parquet,
    "zip": _zip,
    "roaring": _roaring,
    "redis-bitmap": lambda: _ways(b"\x64\x00\xff\x01", 0, 1, 2),
    "workbook": _workbook,
    "backup": _backup,
    "tracking": _tracking,
}
