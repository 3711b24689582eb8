"""Rejected rows as a CSV file, and reading that file back once it has been corrected.

Each row has its line and reason, and its cells as they were. A few rows seldom show how the whole
file was read, so the header's last cell records that.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote

import pyarrow as pa
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from core.files import replacing
from tags.formats import headers
from tags.formats.source import Header, NoRows
from tags.formats.table import GUARD, Batch, Row, Table
from tags.imports.columns.base import Column, SkippedColumn
from tags.imports.options import OPTIONS, DecimalMark, Mode, Options
from tags.imports.reports import ColumnReport, Layout
from tags.query.names import name_key

# What a spreadsheet changes by opening and saving it: 007, a long number, 1.200 and a date.
_FRAGILE = re.compile(
    r"0\d+|\+\d+|\d{12,40}|-?\d{1,3}[.,]\d{3}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}( [\d:]+)?", re.ASCII
)
_RECORDED = (
    *("tag", "mode", "event", "event_column", "key_column", "day", "repeats", "blank", "tags"),
    "match",
)
_RECALLED = ("decimal", "date_order", "repeats", "blank", "tags")
_FORMULA = re.compile(r"\s*'*[=+\-@]")
_SIGNED = re.compile(r"[+-][0-9]+(\.[0-9]+)?")
_SPREADSHEET_CELL = 32_767  # Characters.
_COPIES = re.compile(r" \[(\d+=[^\[\]]*)\]$")
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?: .*)?", re.ASCII)
_NUMBER = re.compile(r"[+-]?\d{1,40}(?:[.,](\d{1,20}))?(E\+\d\d)?", re.ASCII)


class Rejects:
    """Where to write the rejected rows."""

    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        self._path, self._encoding = path, encoding
        self._decimal_commas: list[int] = []  # The columns that are read so.

    @contextmanager
    def opened(self) -> Iterator[None]:
        """The file appears whole, and only if the block succeeds."""
        with replacing(self._path) as out:
            self._file = io.TextIOWrapper(out, self._encoding, newline="")
            yield
            self._file.detach()

    def _begin(self, names: list[str], separator: str) -> None:
        """Start the file, or start it again."""
        self._file.seek(0)
        self._file.truncate()
        # Quoted throughout, since some spreadsheets split at a semicolon and run what follows.
        self._writer = csv.writer(self._file, delimiter=separator, quoting=csv.QUOTE_ALL)
        self.row(_("line"), _("reason"), names)

    def begin_bitmap(self, options: Options) -> None:
        self._begin(["user_id", "tag", _record({"id_column": "user_id", **_chosen(options)})], ",")

    def begin_table(self, table: Table, layout: Layout, columns: Sequence[Column]) -> None:
        """Call once it is settled how each column is read."""
        marks = {column.settled.get("decimal") for column in columns}
        commas = DecimalMark.COMMA in marks
        self._decimal_commas = [c.index for c in columns if commas and c.option == "decimal"]
        separator = ";" if commas or table.findings.separator == ";" else ","
        parts = {column.kind: column.name for column in layout.columns}
        choices = {
            "id_column": parts[ColumnReport.ID],
            "date_column": parts.get(ColumnReport.WHEN, ""),
            "decimal": _only(marks),
            "date_order": _only(column.settled.get("date_order") for column in columns),
            "semicolons": "yes" * (separator == ";"),
            "header": "no" * (not table.headed),
            "exact": "yes" * table.exact,
            **_chosen(layout.options),
        }
        record = _record(choices | _guessed(table, layout, columns) | choices)
        if len(record) > _SPREADSHEET_CELL:  # The import leaves tags and attributes of those kinds.
            record = _record(choices)
        self._begin([*layout.names, record], separator)

    def add(self, batch: Batch, reasons: Mapping[int, str]) -> None:
        rows = sorted(reasons)
        columns = (column.take(rows).to_pylist() for column in batch.columns)
        for row, *cells in zip(rows, *columns, strict=True):
            line = batch.place(row) if batch.sheet else str(batch.lines[row])
            for at in self._decimal_commas:
                if at in batch.fractions and batch.fractions[at][row]:
                    cells[at] = cells[at].replace(".", ",")
            cells += batch.surplus.get(row, [])
            if batch.guarded:
                cells = [re.sub(GUARD, r"\1", cell) if "'" in cell else cell for cell in cells]
            self.row(line, reasons[row], cells)

    def row(self, line: str, reason: str, cells: list[str]) -> None:
        """The reason ends with a copy of the fragile cells, other than one that it complains of."""
        fragile = [
            f"{number}={text}"
            for number, cell in enumerate(cells, 1)
            if line and _FRAGILE.fullmatch(text := cell.strip()) and f"“{text}”" not in reason
        ]
        copies = f" [{'&'.join(fragile)}]" if fragile else ""
        self._writer.writerow(map(_as_text, [line, reason + copies, *cells]))


def _only(ways: Iterable[str | None]) -> str:
    """The spelling that all the columns have settled on, or nothing if they differ."""
    settled = {way for way in ways if way}
    return settled.pop() if len(settled) == 1 else ""


def _chosen(options: Options) -> dict[str, str]:
    return {
        **{n: value for n in _RECORDED if (value := getattr(options, n)) != OPTIONS[n].default},
        **{f"columns:{name}": kind for name, kind in options.columns.items()},
        **{f"into:{name}": other for name, other in options.into.items()},
    }


def _guessed(table: Table, layout: Layout, columns: Sequence[Column]) -> dict[str, str]:
    """The kinds that the file's cells settled. An empty column settled nothing."""
    return {
        f"columns:{column.name}": column.kind
        for column in columns
        if table.headed and not layout.options.is_log
        if column.kind != SkippedColumn.kind or layout.columns[column.index].sample
    }


def _record(choices: Mapping[str, str]) -> str:
    """A query string with nothing in it that could separate cells. It begins `headers.RECORD`."""

    def escaped(text: str) -> str:
        return re.sub(r"[^\w:.-]", lambda found: quote(found[0], safe=""), text)

    return "bitsift:" + "&".join(f"{escaped(n)}={escaped(v)}" for n, v in choices.items() if v)


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED.fullmatch(cell) else cell


def without_added_columns(table: Table) -> Table:
    """Without the columns that rejecting added. Any other table is returned as it is."""
    records = [at for at, name in enumerate(table.names) if name.startswith(headers.RECORD)]
    rows = [row for row in table.sample if row.filled]
    if not (records or headers.heads_rejects(table.names, rows)):
        return table
    text = table.names[records[0]].partition(":")[2] if records else "semicolons=yes"
    record = dict(parse_qsl(text))
    # The original's separator hints at its decimal mark, whatever this file has been saved with.
    if "semicolons" in record:
        table.findings.separator = ";"
    added = headers.added_columns(table.names)
    if f"columns:{table.names[0]}" in record and table.names.count(table.names[0]) == 1:
        added = 0  # They have been deleted, and these are the original's own.
    named = [at for at, name in enumerate(table.names) if name or not records or at < records[0]]
    kept = [at for at in named if at >= added and at not in records]
    if not kept:
        raise NoRows
    beyond = [at for at in range(added, len(table.names)) if at not in kept]

    def batches() -> Iterator[Batch]:
        for batch in table.batches():
            narrowed = _narrowed(batch, kept, beyond)
            if added and table.names[added - 1] in headers.translations("reason"):
                _restore(narrowed, batch.columns[added - 1].to_pylist())
            yield narrowed

    headed = record.get("header") != Header.NO
    names = [table.names[at] if headed else "" for at in kept]
    sample = [Row(line, [cells[at] for at in kept if at < len(cells)]) for line, cells in rows]
    return Table(names, headed, sample, batches, "exact" in record, record, findings=table.findings)


def recorded_options(record: dict[str, str], layout: Layout) -> Options:
    """Fill in the options that are open from the record of how the original was read."""
    options = layout.options
    if options.is_whole:
        cause = _(
            "This file holds only the rows that another import rejected, so it cannot replace a"
            " tag's users or retire anyone. Import it as an addition."
        )
        raise Refusal(cause)
    present = set(map(name_key, layout.names))
    taken: dict[str, Any] = {
        name: record[name]
        for name in _RECALLED
        if (ways := OPTIONS[name].choices) and record.get(name) in ways.values
        if getattr(options, name) == OPTIONS[name].default
    }
    id_column = record.get("id_column", "")
    if not options.id_column and (name_key(id_column) in present or "header" in record):
        taken["id_column"] = id_column
    if not options.match and name_key(options.id_column) in ("", name_key(id_column)):
        taken["match"] = record.get("match", "")
    options = _with_purpose(record, replace(options, **taken))
    if options.is_list:
        return options
    if options.is_log and not options.date_column:
        options = replace(options, date_column=record.get("date_column", ""))
    if options.is_log and not options.key_column:
        options = replace(options, key_column=record.get("key_column", ""))
    spoken_for = (options.id_column, options.event_column, options.date_column, options.key_name)
    for option in ("columns", "into"):
        free = present - set(map(name_key, [*spoken_for, *getattr(options, option)]))
        pairs = ((key.partition(":"), value) for key, value in record.items())
        more = {
            name: v for (of, _colon, name), v in pairs if of == option and name_key(name) in free
        }
        taken[option] = more | getattr(options, option)
    return replace(options, columns=taken["columns"], into=taken["into"])


def _with_purpose(record: dict[str, str], options: Options) -> Options:
    """A list stays a list for its tag, and a log a log. No file takes a tag away unasked."""
    tag, unsaid = record.get("tag"), options.tag is None and not options.is_log
    same_tag = tag and (unsaid or name_key(options.tag or "") == name_key(tag))
    if same_tag and record.get("mode") == Mode.REMOVE and options.mode != Mode.REMOVE:
        cause = _(
            "These rows were rejected from a list of users to remove from %s. Name that tag again,"
            " with --mode remove or “Remove them from the tag”."
        )
        raise Refusal(cause % quoted(tag or ""))
    if unsaid:
        events = record.get("event_column", "")
        options = replace(options, tag=tag, event=record.get("event"), event_column=events)
    if options.event is not None and not (options.day or options.date_column):
        options = replace(options, day=record.get("day", ""))
    return options


def _narrowed(batch: Batch, kept: list[int], beyond: list[int]) -> Batch:
    """Only the `kept` columns. A filled cell in one of those `beyond` makes its row too long."""
    past = zip(*(batch.columns[at].to_pylist() for at in beyond), strict=True)
    surplus = {row: list(cells) for row, cells in enumerate(past) if "".join(cells).strip()}
    for row, cells in batch.surplus.items():
        surplus[row] = surplus.get(row, []) + cells
    return replace(
        batch,
        columns=[batch.columns[at] for at in kept],
        guarded=True,
        surplus=surplus,
        fractions={
            new: batch.fractions[at] for new, at in enumerate(kept) if at in batch.fractions
        },
    )


def _restore(batch: Batch, reasons: list[str]) -> None:
    """Put back the cells that a spreadsheet has changed by opening and saving them."""
    columns = {str(at + 1): column.to_pylist() for at, column in enumerate(batch.columns)}
    for row, reason in enumerate(reasons):
        for pair in found[1].split("&") if (found := _COPIES.search(reason)) else ():
            number, _equals, copy = pair.partition("=")
            if number in columns and _is_retyped(copy, columns[number][row].strip()):
                columns[number][row] = copy
                if int(number) - 1 in batch.fractions:
                    batch.fractions[int(number) - 1][row] = False
    batch.columns = [pa.array(cells, pa.string()) for cells in columns.values()]


def _is_retyped(copy: str, cell: str) -> bool:
    """Whether a spreadsheet, set to some country or other, makes this cell of that text."""
    if copy == cell or not _FRAGILE.fullmatch(copy):
        return False
    if (was := _DATE.fullmatch(copy)) and (now := _DATE.fullmatch(cell)):
        # It writes day and month in the order it read them, unless one side has the year first.
        parts = [sorted(int(part) % 100 for part in date.groups()) for date in (was, now)]
        return (len(was[1]) == 4) != (len(now[1]) == 4) and parts[0] == parts[1]
    if not (_NUMBER.fullmatch(copy) and (now := _NUMBER.fullmatch(cell))):
        return False
    value = float(cell.replace(",", "."))
    if len(copy) > 11 and copy.isdigit():  # Cut to 15 digits, or shown as 1.38001E+11.
        digits = len(now[1] or "") if now[2] else 14
        rounded = bool(now[2]) or cell.endswith("0") or value == float(copy) < 1e15
        return rounded and abs(value - float(copy)) <= float(copy) / 10**digits
    readings = float(copy.replace(",", ".")), float(re.sub("[.,]", "", copy))
    return value in readings and len(cell) < len(copy)
