"""Text whose columns are set apart by spaces, as reports and database shells print them."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

from config.database import batches
from tags.imports import delimited, headers, text
from tags.imports.identity import is_user
from tags.imports.options import Options
from tags.imports.report import Report
from tags.imports.rows import LOOSE_CELLS, Batch, Row, Table

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_PHRASE = re.compile(r'"[^"]*"(?!\S)|\S+(?: \S+)*')
_RULE = re.compile(r"[-=]{2,}[-=\s]*")


def is_aligned(path: Path, options: Options, report: Report) -> bool:
    """Whether only spaces make a header of one of the first lines."""
    lines = _head(path, report)
    for line in lines:
        if delimited.header_separators(line, options) or headers.heads_ids(line.strip(), options):
            return False
    if (found := _header(lines, options)) is None:
        return False
    at, pattern = found
    below = [line for line in lines[at + 1 :] if line.strip() and not _RULE.fullmatch(line)]
    spaced = sum(len(pattern.findall(line)) > 1 for line in below)
    return 2 * spaced >= len(below) > 0 and not is_user(lines[at].strip())


def open_aligned(path: Path, options: Options, report: Report) -> Table:
    lines = _head(path, report)
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    at, pattern = _header(lines, options) or (first, _WORD)
    splitter = _Splitter(lines[at] if lines else "", lines[at + 1 :], pattern)
    titles = [Row(number, [line]) for number, line in enumerate(lines[:at], 1)]
    head = [*titles, *splitter.rows(lines[at:], at + 1)]
    names, headed, start = headers.find_layout(head, options, report, guarded=False)

    def read() -> Iterator[Batch]:
        with text.opened(path, report.encoding) as file:
            for _above in islice(file.lines(), start):
                pass
            for line, block in file.blocks():
                rows = splitter.rows(io.StringIO(block), line)
                for some in batches(rows, LOOSE_CELLS // len(names)):
                    yield Batch.of(some, len(names), file.share)

    return Table(names, headed, head[start:], read)


def _head(path: Path, report: Report) -> list[str]:
    with text.opened(path, report.encoding) as file:
        return list(islice(file.lines(), headers.HEAD_ROWS))


def _header(lines: list[str], options: Options) -> tuple[int, re.Pattern[str]] | None:
    """The header's index, and what a cell is: names may hold single spaces if gaps are wider."""
    counts = [len(_WORD.findall(line)) for line in lines]
    found = []
    for at, line in enumerate(lines[: headers.TITLE_ROWS]):
        below = counts[at + 1 :] or [counts[at]]
        words_fit = counts[at] == max(below) == _commonest(below)
        for pattern in (_WORD, _PHRASE) if words_fit else (_PHRASE, _WORD):
            cells = [cell.strip('"') for cell in pattern.findall(line)]
            named = len(cells) > 1 and any(headers.heads_ids(cell, options) for cell in cells)
            if named and (pattern is _PHRASE or len(cells) <= max(below)):
                if any(map(headers.is_id_name, cells)):
                    return at, pattern
                found.append((at, pattern))  # A title may begin with "Users", too.
    return next(iter(found), None)


def _commonest(counts: list[int]) -> int:
    return max(filter(None, counts), key=counts.count, default=0)


def _gutters(header: str, below: list[str]) -> list[int]:
    """Where a single space parts two columns: it runs down every line, with text on both sides."""

    def used(start: int, end: int) -> bool:
        return any(line[start:end].strip() for line in below)

    gutters = []
    for left, right in pairwise(_WORD.finditer(header)):
        one_name = headers.is_id_name(header[left.start() : right.end()])
        if used(*left.span()) and used(*right.span()) and not one_name:
            gap = range(left.end(), right.start())
            gutters += [at for at in gap if not used(at, at + 1)][:1]
    return gutters


class _Splitter:
    """A row with a cell for each column is read in order. Any other goes by what it is under."""

    def __init__(self, header: str, below: list[str], pattern: re.Pattern[str]) -> None:
        self._padded = "  " in header.strip()
        self._gutters = _gutters(header, below) if self._padded else []
        self._spans = [found.span() for found in pattern.finditer(self._parted(header))]

    def _parted(self, line: str) -> str:
        for at in self._gutters:
            if line[at : at + 1] == " ":
                line = f"{line[:at]}\t{line[at + 1 :]}"
        return line

    def rows(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        for number, line in enumerate(lines, first):
            cells = [] if _RULE.fullmatch(line) else self._cells(self._parted(line))
            yield Row(
                number, [c[1:-1] if len(c) > 1 and c[0] == c[-1] == '"' else c for c in cells]
            )

    def _cells(self, line: str) -> list[str]:
        for pattern in (_PHRASE, _WORD):
            cells = pattern.findall(line)
            if len(cells) == len(self._spans) and (pattern is _PHRASE or not self._padded):
                return cells
        for pattern in (_PHRASE, _WORD):
            if placed := self._placed(list(pattern.finditer(line))):
                return placed
        # Neither count nor place tells the columns. Past the last one, the row is a bad one.
        cells = _WORD.findall(line)
        return cells if len(cells) >= len(self._spans) or len(cells) < 2 else self._unplaced(cells)

    def _placed(self, found: list[re.Match[str]]) -> list[str] | None:
        cells, starts = [""] * len(self._spans), [start for start, _end in self._spans]
        for cell in found:
            column = bisect_right(starts, cell.end() - 1) - 1
            left = bisect_right(starts, cell.start()) - 1
            flush = (cell.start() == starts[column]) or cell.end() == self._spans[column][1]
            if column < 0 or not flush or cells[column]:
                return None
            if left not in (-1, column) and cell.start() < self._spans[left][1]:
                return None
            cells[column] = cell[0]
        return cells

    def _unplaced(self, cells: list[str]) -> list[str]:
        return [*cells[:-1], *[""] * (len(self._spans) - len(cells) + 1), cells[-1]]
