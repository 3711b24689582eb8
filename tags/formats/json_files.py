"""JSON and JSON Lines: an object for each row, or a list of IDs."""

import json
import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import batches
from core.errors import Refusal, quoted
from tags.formats import (
    Format,
    json_rows,
    json_shapes,
    json_stream,
    json_writer,
    typed_cells,
)
from tags.formats.json_rows import Spool
from tags.formats.json_stream import MAX_VALUE, Stream
from tags.formats.source import NO_TAG, NoRows, Problem, Source
from tags.formats.table import LOOSE_CELLS, Table
from tags.query.names import name_key

Placed = Iterator[tuple[int, Any]]  # Values, each with the line on which it begins.

_UNFIT_TAG = re.compile("[,;|，；、\ud800-\udfff]")
_HELD_AT_ONCE = 4 << 20  # Characters of JSON, as Python objects.


def _read_lines(source: Source) -> Table:
    return _read(source, as_lines=True)


def _read(source: Source, *, as_lines: bool = False) -> Table:
    with json_stream.opened(source) as stream:
        if (opening := stream.peek()) == "[":
            return _rows(_document(stream, _placed_items(stream)), stream)
        if opening != "{":
            if not as_lines:
                stream.value()
                raise _no_rows()
            return _rows(_sequence(stream), stream)
        first, alone = json_shapes.first_value(source)
        wraps = (
            json_shapes.WRAPS_OBJECTS.search(source.head)
            if first is None
            else json_shapes.key_of_objects(first)
        )
        one_user = first is not None and json_shapes.names_user(first, source)
        if not alone or (as_lines and not wraps) or (one_user and (as_lines or not wraps)):
            return _rows(_sequence(stream), stream)
        if wraps:
            return _rows(_document(stream, _Wrapper(stream, source).rows()), stream)
        if json_shapes.is_by_column(source):
            cause = _(
                "The JSON has a key for each column. Write an object for each row, as pandas does"
                ' with orient="records".'
            )
            raise Refusal(cause)
        return _ids_by_tag(stream, source)


def _sequence(stream: Stream) -> Placed:
    while stream.peek():
        yield stream.line, stream.value()


def _document(stream: Stream, rows: Placed) -> Placed:
    yield from rows
    stream.end()


def _placed_items(stream: Stream) -> Placed:
    """IDs get no line, and so are numbered."""
    for _item in stream.items():
        if stream.peek() == "{":
            yield stream.line, stream.value()
        else:
            yield from zip(repeat(0), stream.values())


class _Wrapper:
    """An object around one array of objects, as an API answers: `{"total": 2, "data": […]}`."""

    def __init__(self, stream: Stream, source: Source) -> None:
        self._stream, self._findings = stream, source.findings
        self._found: str | None = None
        self._in_rows = 0  # Characters.

    def rows(self, prefix: str = "", depth: int = 1) -> Placed:
        stream = self._stream
        if depth > typed_cells.MAX_DEPTH:
            raise typed_cells.too_deep()
        for key in stream.members():
            self._aside(key)
            if stream.peek() == "{":
                yield from self.rows(f"{prefix}{key}.", depth + 1)
            elif stream.peek() == "[":
                yield from self._array(prefix + key)
            else:
                self._aside(stream.value())

    def _array(self, name: str) -> Placed:
        start, items = self._stream.position, _placed_items(self._stream)
        if (first := next(items, None)) is None:
            return
        if type(first[1]) is not dict:
            for _line, item in chain([first], items):
                self._aside(item)
            return
        if self._found is not None:
            cause = _("The JSON has arrays of objects under both %(one)s and %(other)s. Keep one.")
            raise Refusal(cause % {"one": quoted(self._found), "other": quoted(name)})
        self._found = name
        self._findings.notes.append(_("Only the array under %s is read.") % quoted(name))
        yield from chain([first], items)
        self._in_rows = self._stream.position - start

    def _aside(self, value: Any) -> None:
        if self._stream.position - self._in_rows > MAX_VALUE:
            raise _no_rows()
        value = json_rows.plain(value)
        self._findings.asides.append(value if type(value) is str else typed_cells.listed(value))


def _rows(values: Placed, stream: Stream) -> Table:
    """Where several values share a line, each counts as a line of its own."""
    spool, first = Spool(), next(values, None)
    if first is None:
        return spool.table(typed=False)
    objects = type(first[1]) is dict
    rows: list[Any] = []
    lines: list[int] = []
    last = start = 0

    def add() -> None:
        if objects:
            spool.add(rows, lines, stream.share)
        else:
            spool.add_columns({"": rows}, lines, stream.share)

    for line, value in chain([first], values):
        lines.append(last := line if line > last else last + 1)
        if objects and type(value) is not dict:
            cause = _("On line %(line)s: %(value)s is not an object, as the other rows are.")
            raise Refusal(cause % {"line": last, "value": _shown(value)})
        rows.append(value if objects else _id(value))
        if stream.position - start > _HELD_AT_ONCE or len(rows) == LOOSE_CELLS:
            add()
            rows, lines, start = [], [], stream.position
    if rows:
        add()
    table = spool.table(typed=objects)
    if objects and not table.headed:
        raise _no_rows()
    return table


def _ids_by_tag(stream: Stream, source: Source) -> Table:
    """`{"vip": ["ann"]}` is a column of IDs and one of tags."""
    spool, done = Spool(), 0
    seen: set[str] = set()

    def pairs() -> Iterator[tuple[Any, str]]:
        for tag in stream.members():
            if stream.peek() != "[":
                raise _no_rows()
            if name_key(tag) in seen:
                raise json_stream.repeated_key(tag)
            if seen and (source.options.tag is not None or source.options.is_log):
                raise Problem(_("The file names its own tags."), NO_TAG)
            if _UNFIT_TAG.search(tag):
                cause = _("The tag %s needs a file of its own, with only its array.")
                raise Refusal(cause % quoted(tag))
            seen.add(name_key(tag))
            yield from zip(map(_id, stream.elements()), repeat(tag))
        stream.end()

    spool.add_columns({"user_id": [], "tags": []}, [], 0)
    for some in batches(pairs(), LOOSE_CELLS // 2):
        ids, tags = map(list, zip(*some, strict=True))
        lines = range(done + 1, (done := done + len(some)) + 1)
        spool.add_columns({"user_id": ids, "tags": tags}, lines, stream.share)
    return spool.table(typed=False)


def _id(value: Any) -> str | bytes:
    if type(value) in (str, bytes):
        return value
    if value is None:
        return "NULL"
    cause = _("The JSON lists %s, which is not an ID. List only IDs, or an object for each row.")
    raise Refusal(cause % _shown(value))


def _shown(value: Any) -> str:
    return quoted(value.decode() if type(value) is bytes else json.dumps(json_rows.plain(value)))


def _no_rows() -> Refusal:
    return NoRows(_("The JSON holds no rows. List only IDs, or an object for each row."))


JSON_LINES = Format(
    name="jsonl",
    import_label=gettext_lazy("JSON Lines"),
    options=("encoding",),
    recognises=json_shapes.is_lines,
    may_be_empty=True,  # Which is how an empty audience is exported.
    has_late_columns=True,
    read=_read_lines,
    export_label=gettext_lazy("JSON Lines"),
    hint=gettext_lazy("An object a line, for programs"),
    extension="jsonl",
    other_extensions=("ndjson",),
    has_columns=True,
    keeps_types=True,
    write=json_writer.write_lines,
)
JSON = Format(
    name="json",
    import_label=gettext_lazy("JSON"),
    options=("encoding",),
    recognises=json_shapes.is_document,
    has_late_columns=True,
    read=_read,
)
