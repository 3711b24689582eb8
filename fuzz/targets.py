"""What is done with each input. A target may raise a `Refusal`, and nothing else."""

import gzip
import io
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from blake3 import blake3
from django.test import Client

from accounts import tokens
from accounts.roles import Actor, Role, Via
from connections import saved, schedules
from core.errors import Refusal
from dashboard import backups
from tags.exports import columns
from tags.imports import importing, reports
from tags.imports.options import Options
from tags.imports.rejects import Rejects
from tags.query.printer import to_text
from tags.store.catalogue import parse, program_for

PASSWORD = "s3cret"
MEMBER = b"\n--member--\n"
_FILE = Path("input")
_TABLE = [
    Options(),
    Options(skip_bad_rows=True, repeats="last", blank="clear"),
    Options(tag="vip", mode="replace"),
    Options(event="login", skip_bad_rows=True),
    Options(known_only=True, decimal="comma", date_order="dmy"),
    Options(columns={"spend": "sum", "flags": "mask:a,b,c", "day": "date"}, skip_bad_rows=True),
]
_LIST = [Options(tag="vip"), Options(tag="vip", known_only=True), Options(tag="vip", mode="remove")]


def query(data: bytes) -> None:
    tree = parse(data.decode(errors="replace"))
    printed = to_text(tree)
    try:
        again = parse(printed)
    except Refusal as refusal:
        raise AssertionError(f"{printed!r} was printed, and is refused") from refusal
    assert again == tree, f"{printed!r} was printed, and means something else"
    program_for([tree])


def preview(
    name: str, ways: list[Options], data: bytes, pack: Callable[[bytes], bytes] = bytes
) -> None:
    """The first byte chooses the options, and with its top bit gzips the file."""
    choice, content = data[0] if data else 0, pack(data[1:])
    _FILE.write_bytes(gzip.compress(content, mtime=0) if choice & 128 else content)
    options = ways[choice % 128 % len(ways)]
    try:
        rejects = Rejects(Path("rejected"), "utf-8-sig")
        report = importing.preview(importing.File(_FILE, name), options, rejects=rejects)
    except reports.Refused as refused:
        reports.summarise(refused.report, refused.refusal)
        raise
    reports.summarise(report)


def zipped(data: bytes) -> bytes:
    """Members are mutated unpacked, since a changed ZIP would only ever fail its checksum."""
    if MEMBER not in data:
        return data
    members = dict(member.partition(b"\n")[::2] for member in data.split(MEMBER))
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as book:
        for name, content in members.items():
            book.writestr(zipfile.ZipInfo(f"{name[:200].decode(errors='replace')}"), content)
    return out.getvalue()


def backup(data: bytes) -> None:
    """An odd first byte has the right digest added, so that what lies behind it is reached."""
    content, signed = data[1:], data and data[0] % 2
    _FILE.write_bytes(content + blake3(content).digest() if signed else content)
    backups.unpack(_FILE, Path("unpacked"))


def tracking(data: bytes) -> None:
    """A request of Segment's protocol. Whatever its messages hold, none may fail the others."""
    headers = {"Authorization": f"Bearer {_write_key()}"}
    body = gzip.compress(data[1:], mtime=0) if data[:1] == b"\1" else data[1:]
    client = Client(SERVER_NAME="localhost", headers=headers)
    answer = client.post("/v1/batch", body, "application/json")
    whole = ("JSON", "gzip", "array", "parts", "within")
    if answer.status_code != 200:
        assert any(word in answer.json()["message"] for word in whole), answer.content
        raise Refusal


def schedule(data: bytes) -> None:
    schedules.in_words(schedules.clean(data.decode(errors="replace")))


def connection(data: bytes) -> None:
    """Saving one reaches nothing, and shows no password."""
    url, reaching = data.decode(errors="replace"), AssertionError("It used the network.")
    with (
        patch("socket.socket.connect", side_effect=reaching),
        patch("socket.getaddrinfo", side_effect=reaching),
    ):
        made = saved.put(Actor("fuzz", Role.ADMIN, Via.API), "fuzz", url)
    assert not (f":{PASSWORD}@" in url and f":{PASSWORD}@" in made.connection.address)


def column(data: bytes) -> None:
    wanted = columns.named(data.decode(errors="replace"))
    assert columns.from_field(columns.field_of(wanted)), "It was saved, and is not found again."


@cache
def _write_key() -> str:
    return tokens.issue("messages", "app")


def _as(format: str, ways: list[Options]) -> list[Options]:
    return [replace(options, format=format) for options in ways]


TARGETS: dict[str, Callable[[bytes], None]] = {
    "query": query,
    "csv": partial(preview, "users.csv", _TABLE),
    "aligned": partial(preview, "users.txt", _TABLE + _as("aligned", _TABLE)),
    "list": partial(preview, "users.txt", _LIST + _as("txt", _LIST)),
    "int64-json": partial(preview, "users.json", _as("int64-json", [Options(), *_LIST])),
    "json": partial(
        preview, "users.json", [Options(), *_LIST, *_as("json", [_LIST[0], Options()])]
    ),
    "jsonl": partial(preview, "users.jsonl", _TABLE),
    "parquet": partial(preview, "users.parquet", _TABLE),
    "zip": partial(preview, "users.zip", _TABLE, pack=zipped),
    "roaring": partial(preview, "users", _as("roaring", _LIST[::2]) + _as("roaring64", _LIST[::2])),
    "redis-bitmap": partial(preview, "users", _as("redis-bitmap", _LIST)),
    "workbook": partial(
        preview, "users.xlsx", [*_TABLE, replace(_TABLE[1], hidden_rows="skip")], pack=zipped
    ),
    "backup": backup,
    "tracking": tracking,
    "schedule": schedule,
    "connection": connection,
    "column": column,
}
