"""CSV files, with any usual separator."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import threads
from core.database import batches
from core.errors import Refusal
from tags.formats import Format, csv_lines, headers, text
from tags.formats.source import ReadOptions, Source
from tags.formats.table import HEAD_ROWS, LOOSE_CELLS, MAX_CELL, Arrays, Batch, Row, Table

SEPARATORS = ",;\t|"
_ANY_CELL = re.compile(rf'(?:"[^"]*"|[^{SEPARATORS}\n])+')
_ID_LIKE = re.compile(r"(?=.*[\d@])\S+")
_DECLARED = re.compile(r'"?sep=([\t -~])"?[,;\t ]*\n?', re.IGNORECASE)


def _read(source: Source) -> Table:
    with text.opened(source) as file:
        lines = list(islice(file.lines(), HEAD_ROWS))
        if declared := _DECLARED.fullmatch(lines[0] if lines else ""):
            lines[0] = "\n"
        separator = declared[1] if declared else _separator(lines, source.options)
        source.findings.separator = separator
        reader = _Reader(source, separator)
        head = list(islice(reader.rows(chain(lines, file.lines()), 1), HEAD_ROWS))
    names, headed, start = headers.find_layout(head, source, guarded=True)
    sample = head[start:]
    first_line = max(sample[0].line, 2 if declared else 1) if sample else None
    read = partial(reader.batches, first_line, len(names)) if first_line else lambda: iter(())
    return Table(names, headed, sample, read)


def header_separators(line: str, options: ReadOptions) -> list[str]:
    """The separators that would make this line a header with an ID column."""
    return [
        separator
        for separator in SEPARATORS
        if separator in _outside_quotes(line)
        and any(headers.rank(cell.strip(' \n"'), options) for cell in line.split(separator))
    ]


def header_line(lines: list[str], options: ReadOptions) -> int | None:
    """Which line names an ID column, whatever the separator turns out to be."""
    cells = ([cell.strip(' "') for cell in _ANY_CELL.findall(line)] for line in lines)
    return headers.named_header([Row(0, some) for some in cells], options)


def _separator(lines: list[str], options: ReadOptions) -> str:
    """Only the header's separators are candidates: a cell such as `a;b;c` must not outvote them."""
    if (at := header_line(lines, options)) is not None:
        return _likeliest(header_separators(lines[at], options) or [","], lines[at:])
    bare = [_outside_quotes(line) for line in lines if line.strip()]
    usual = [s for s in SEPARATORS if 2 * sum(s in line for line in bare) > len(bare)]
    return _likeliest(usual or [","], lines)


def _likeliest(candidates: list[str], lines: list[str]) -> str:
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # Slow to load, and seldom needed.

    sample = "".join(lines)[:20_000].replace("\0", "")  # It would raise at a NUL.
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None or not dialect.delimiter:
        cause = _("It is unclear what separates the columns. Add a first line such as: sep=;")
        raise Refusal(cause)
    return dialect.delimiter


def _outside_quotes(line: str) -> str:
    return re.sub(r'"[^"]*"', "", line)


class _Reader:
    """Arrow reads the blocks in which every line is one full row, which is nearly all of them.

    It cannot pad a short row, place a row after a multi-line cell, or notice a stray quote, so
    the other blocks go to the `csv` module.
    """

    def __init__(self, source: Source, separator: str) -> None:
        self.source, self.separator = source, separator
        self.noted = False
        between = f"\\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{between}]*)'
        self.simply_quoted = f"^{cell}(?:[\\n{between}]{cell})*$"

    def batches(self, first_line: int, width: int) -> Iterator[Batch]:
        with text.opened(self.source) as file:
            for line, block in file.blocks(first_line - 1):
                if columns := self._regular(block, width):
                    lines = np.arange(line, line + len(columns[0]))
                    yield Batch(columns, lines, file.share, guarded=True)
                    continue
                # A quoted cell may run on past the block's end.
                last = file.line - block.endswith("\n")
                rows = self.rows(chain(io.StringIO(block), file.lines()), line, last)
                for some in batches(rows, LOOSE_CELLS // width):
                    yield Batch.of(some, width, file.share, guarded=True)

    def rows(self, lines: Iterable[str], first: int, last: float = np.inf) -> Iterator[Row]:
        reader = csv.reader(
            (latest := text for text in lines),
            delimiter=self.separator,
            skipinitialspace=True,
            strict=True,
        )
        line, latest = first, ""
        try:
            while line <= last:
                try:
                    if (cells := next(reader, None)) is None:
                        return
                except csv.Error:
                    # Text may follow a closing quote, as in Excel, if no other line is drawn in.
                    one = [latest.removesuffix("\n") + "\n"]
                    cells = next(csv.reader(one, reader.dialect, strict=False))
                    if first + reader.line_num > line + 1 or cells[-1].endswith("\n"):
                        raise
                if first + reader.line_num > line + 1:
                    self._check_line_break(line, cells)
                yield Row(line, cells)
                line = first + reader.line_num
        except csv.Error:
            cause = _(
                "On line %(line)s: A quote (\") opens a cell and is not closed at the cell's end,"
                " or the cell has over %(limit)s characters. Close the quote or remove it, or"
                " shorten the cell."
            )
            raise Refusal(cause % {"line": line, "limit": f"{MAX_CELL:,}"}) from None

    def _regular(self, block: str, width: int) -> list[pa.Array] | None:
        if '"' in block and not pc.match_substring_regex(block, self.simply_quoted).as_py():
            return None
        names = [str(number) for number in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns]

    def _check_line_break(self, line: int, cells: list[str]) -> None:
        # Two stray quotes make valid CSV, in which the rows between them are one cell.
        rows = [row.split(self.separator) for row in self.separator.join(cells).split("\n")]
        if len(cells) > 1 and all(
            len(row) == len(cells) and _ID_LIKE.fullmatch(row[0]) and not row[1].startswith(" ")
            for row in rows
        ):
            cause = _("On line %s: Quotes join several whole rows into one cell. Remove them.")
            raise Refusal(cause % line)
        if not self.noted:
            self.noted = True
            note = _(
                "Some quoted cells run over several lines, the first from line %s. If those lines"
                " are separate rows, remove the quotes."
            )
            self.source.findings.notes.append(note % line)


def _write(out: BinaryIO, header: Sequence[str], batches: Iterable[Arrays]) -> None:
    rows = chain([[pa.array([name], pa.string()) for name in header]], batches)
    for lines in threads.in_order(partial(csv_lines.of_rows, batch) for batch in rows):
        out.write(lines)


CSV = Format(
    name="csv",
    import_label=gettext_lazy("CSV"),
    options=("encoding", "header"),
    read=_read,
    export_label=gettext_lazy("CSV"),
    hint=gettext_lazy("For spreadsheets and most tools"),
    extension="csv",
    has_columns=True,
    excel_mark=codecs.BOM_UTF8,
    write=_write,
)
