"""Reading a file of rejected rows, once corrected, as its original was read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import pyarrow as pa
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.imports import headers
from tags.imports.options import (
    Blank,
    DateOrder,
    DecimalMark,
    Header,
    Mode,
    Options,
    Repeats,
    TagLists,
)
from tags.imports.rejects import FRAGILE
from tags.imports.report import Report
from tags.imports.rows import Batch, Row, Table
from tags.query.names import name_key

_WAYS = {
    "decimal": DecimalMark,
    "date_order": DateOrder,
    "repeats": Repeats,
    "blank": Blank,
    "tags": TagLists,
}
_COPIES = re.compile(r" \[(\d+=[^\[\]]*)\]$")
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?: .*)?", re.ASCII)
_NUMBER = re.compile(r"[+-]?\d{1,40}(?:[.,](\d{1,20}))?(E\+\d\d)?", re.ASCII)


def unwrapped(table: Table, report: Report) -> Table:
    """Without the columns that rejecting added. Any other table is returned as it is."""
    records = [at for at, name in enumerate(table.names) if name.startswith(headers.RECORD)]
    rows = [row for row in table.sample if row.filled]
    if not (records or headers.heads_rejects(table.names, rows)):
        return table
    text = table.names[records[0]].partition(":")[2] if records else "semicolons=yes"
    record = dict(parse_qsl(text))
    # The original's separator hints at its decimal mark, whatever this file has been saved with.
    if "semicolons" in record:
        report.separator = ";"
    added = headers.added_columns(table.names)
    if f"columns:{table.names[0]}" in record and table.names.count(table.names[0]) == 1:
        added = 0  # They have been deleted, and these are the original's own.
    named = [at for at, name in enumerate(table.names) if name or not records or at < records[0]]
    kept = [at for at in named if at >= added and at not in records]
    if not kept:
        raise Refusal(_("The file is empty. Check that it is the right one."))
    beyond = [at for at in range(added, len(table.names)) if at not in kept]

    def batches() -> Iterator[Batch]:
        for batch in table.batches():
            narrowed = _narrowed(batch, kept, beyond)
            if added and headers.is_reason_name(table.names[added - 1]):
                _restore(narrowed, batch.columns[added - 1].to_pylist())
            yield narrowed

    headed = record.get("header") != Header.NO
    names = [table.names[at] if headed else "" for at in kept]
    sample = [Row(line, [cells[at] for at in kept if at < len(cells)]) for line, cells in rows]
    return Table(names, headed, sample, batches, "exact" in record, record)


def options_for(record: dict[str, str], options: Options, report: Report) -> Options:
    """Fill in what `options` leaves open from the record of how the original was read."""
    if options.mode == Mode.REPLACE or options.retire_absent:
        raise Refusal(
            _(
                "This file holds only the rows that another import rejected, so it cannot replace"
                " a tag's users or retire anyone. Import it as an addition."
            )
        )
    usual, present = Options(), {name_key(column.name) for column in report.columns}
    taken: dict[str, Any] = {
        name: record[name]
        for name, ways in _WAYS.items()
        if record.get(name) in ways.values and getattr(options, name) == getattr(usual, name)
    }
    if not options.id_column and (
        name_key(record.get("id_column", "")) in present or "header" in record
    ):
        taken["id_column"] = record.get("id_column", "")
    options = _with_purpose(record, replace(options, **taken))
    if options.tag is not None or options.day:
        return options
    if options.is_log and not options.date_column:
        options = replace(options, date_column=record.get("date_column", ""))
    spoken_for = (options.id_column, options.event_column, options.date_column)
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
    """A cell under the record is still past the last column."""
    past = zip(*(batch.columns[at].to_pylist() for at in beyond), strict=True)
    surplus = {row: list(cells) for row, cells in enumerate(past) if "".join(cells).strip()}
    for row, cells in batch.surplus.items():
        surplus[row] = surplus.get(row, []) + cells
    return replace(
        batch,
        columns=[batch.columns[at] for at in kept],
        guarded=True,
        surplus=surplus,
        fractions={new: batch.fractions[at] for new, at in enumerate(kept) if batch.fractions},
    )


def _restore(batch: Batch, reasons: list[str]) -> None:
    """Put back the cells that a spreadsheet has changed by opening and saving them."""
    columns = {str(at + 1): column.to_pylist() for at, column in enumerate(batch.columns)}
    for row, reason in enumerate(reasons):
        found = _COPIES.search(reason)
        for number, _equals, copy in (
            (c.partition("=") for c in found[1].split("&")) if found else ()
        ):
            if number in columns and _is_retyped(copy, columns[number][row].strip()):
                columns[number][row] = copy
                if batch.fractions:
                    batch.fractions[int(number) - 1][row] = False
    batch.columns = [pa.array(cells, pa.string()) for cells in columns.values()]


def _is_retyped(copy: str, cell: str) -> bool:
    """Whether a spreadsheet, set to some country or other, makes this cell of that text."""
    if copy == cell or not FRAGILE.fullmatch(copy):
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
