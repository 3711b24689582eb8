"""Text whose columns are set apart by spaces, as reports and database shells print them."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import mode
from unicodedata import east_asian_width

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import batches
from core.errors import quoted
from tags.formats import Format, delimited, headers, text
from tags.formats.source import Problem, ReadOptions, Remedy, Source
from tags.formats.table import LOOSE_CELLS, Batch, Row, Table

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_PHRASE = re.compile(r'"[^"]*"(?!\S)|\S+(?: \S+)*')
_RULER = re.compile(r"-+( +-+)+ *\n")
_PHONE = re.compile(r"[+(0][\d ()-]+")
_FILLER = "\uffff"  # Stands in the second place that a wide character takes.
_LIST_OR_COLUMNS = Remedy(
    "format",
    gettext_lazy(
        "Use --format txt if each whole line is an ID. Otherwise add a header, or use --format"
        ' aligned --header no --id-column "column 1".'
    ),
    gettext_lazy("Under “Format”, choose “One exact ID a line” or “Columns set apart by spaces”."),
)


def _resembles(source: Source) -> bool:
    """Whether only spaces make a header of one of the first lines."""
    lines, options = text.first_lines(source), source.options
    other, found = delimited.header_line(lines, options), _header(lines, options)
    if found is None:
        if other is None:
            _refuse_bare_columns([line.strip() for line in lines if line.strip()], options)
        return False
    at, pattern = found
    if other is not None:  # Unless that is a title such as "Members", above an ID column.
        strong = any(headers.is_id_name(cell) for cell in pattern.findall(lines[at]))
        titled = not any(map(headers.is_id_name, re.split(r"[,;\t|]", lines[other])))
        if not (other < at and strong and titled):
            return False
    below = [line for line in lines[at + 1 :] if line.strip()]
    spaced = sum(len(_WORD.findall(line)) > 1 for line in below)
    return 2 * spaced >= len(below) > 0 and not options.is_user(lines[at].strip())


def _refuse_bare_columns(lines: list[str], options: ReadOptions) -> None:
    spaced = [
        line
        for line in lines
        if " " in line
        and re.search(r"[\d@]", line)
        and not (re.search(f"[{delimited.SEPARATORS}]", line) or _PHONE.fullmatch(line))
    ]
    if 2 * len(spaced) > len(lines) and not options.is_user(spaced[0].strip('"')):
        cause = _("Lines such as %s hold spaces, so the file could be a list of IDs or a table.")
        raise Problem(cause % quoted(spaced[0]), _LIST_OR_COLUMNS)


def _read(source: Source) -> Table:
    lines, options = text.first_lines(source), source.options
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    at, pattern = _header(lines, options) or (first, _WORD)
    ruler = "".join(text.first_lines(source, exact=True)[at + 1 : at + 2])
    splitter = _Splitter(lines[at] if lines else "", lines[at + 1 :], pattern, ruler)
    titles = [Row(number, [line]) for number, line in enumerate(lines[:at], 1)]
    head = [*titles, *splitter.rows(lines[at:], at + 1)]
    names, headed, start = headers.find_layout(head, source)

    def read() -> Iterator[Batch]:
        with text.opened(source) as file:
            for line, block in file.blocks(start):
                rows = splitter.rows(io.StringIO(block), line)
                for some in batches(rows, LOOSE_CELLS // len(names)):
                    yield Batch.of(some, len(names), file.share)

    return Table(names, headed, head[start:], read)


def _header(lines: list[str], options: ReadOptions) -> tuple[int, re.Pattern[str]] | None:
    """The header's index, and what a cell is: names may hold single spaces if gaps are wider."""
    counts = [len(_WORD.findall(line)) for line in lines]
    found = []
    for at, line in enumerate(lines[: headers.TITLE_ROWS]):
        below = [count for count in counts[at + 1 :] if count] or [counts[at]]
        words_fit = counts[at] == max(below) == mode(below)
        for pattern in (_WORD, _PHRASE) if words_fit else (_PHRASE, _WORD):
            cells = [cell.strip('"') for cell in pattern.findall(line)]
            named = len(cells) > 1 and any(headers.rank(cell, options) for cell in cells)
            if named and (pattern is _PHRASE or len(cells) <= max(below)):
                if any(map(headers.is_id_name, cells)):
                    return at, pattern
                found.append((at, pattern))  # A title may begin with "Users", too.
    return next(iter(found), None)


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


def _widened(line: str) -> str:
    """With each character at the place where a terminal shows it."""
    if line.isascii():
        return line
    spaced = line.replace("\u3000", "  ")
    return "".join(c + _FILLER if east_asian_width(c) in "WF" else c for c in spaced)


def _flush_edges(header: str, below: Iterable[str]) -> int:
    """How many words begin or end just where a name does."""
    names = list(_WORD.finditer(header))
    starts, ends = {name.start() for name in names}, {name.end() for name in names}
    words = (word for line in below for word in _WORD.finditer(line))
    return sum(word.start() in starts or word.end() in ends for word in words)


class _Splitter:
    """Splits lines into cells: in order if none is missing, else by the name above each."""

    def __init__(self, header: str, below: list[str], pattern: re.Pattern[str], ruler: str) -> None:
        # Some programs pad Chinese by its width, and others by its length.
        wide = _widened(header), list(map(_widened, below))
        self._wide = _flush_edges(*wide) >= _flush_edges(header, below)
        header, below = wide if self._wide else (header, below)
        self._padded = "  " in header.strip()
        self._gutters = _gutters(header, below) if self._padded else []
        names = list(pattern.finditer(self._parted(header)))
        self._spans = [name.span() for name in names]
        self._ruled = [run.span() for run in _WORD.finditer(ruler) if _RULER.fullmatch(ruler)]
        ranks = [headers.name_rank(name[0]) for name in names]
        self._id = ranks.index(max(ranks)) if ranks else 0
        self._spaced_ids = any(" " in cell for cell in self._ids(below, _PHRASE))
        self._digit_ids = {cell.isdigit() for cell in self._ids(below, _WORD)} == {True}

    def _ids(self, lines: list[str], pattern: re.Pattern[str]) -> list[str]:
        """Those of the rows that have a cell for each column."""
        rows = (pattern.findall(self._parted(line)) for line in lines)
        return [cells[self._id] for cells in rows if len(cells) == len(self._spans) > 0]

    def _parted(self, line: str) -> str:
        for at in self._gutters:
            if line[at : at + 1] == " ":
                line = f"{line[:at]}\t{line[at + 1 :]}"
        return line

    def rows(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        for number, line in enumerate(lines, first):
            cells = self._cells(_widened(line) if self._wide else line)
            cells = [cell.replace(_FILLER, "") for cell in cells]
            cells = [c[1:-1] if len(c) > 1 and c[0] == c[-1] == '"' else c for c in cells]
            yield Row(number, cells)

    def _cells(self, line: str) -> list[str]:
        if self._ruled and not any(line[end : end + 1].strip() for _start, end in self._ruled):
            starts = [start for start, _end in self._ruled]
            return [line[start:end].strip() for start, end in pairwise([*starts, len(line)])]
        # Where nothing is padded, a cell is under a name only by chance.
        lined_up = self._padded or "  " in f" {line.rstrip()}"
        line = self._parted(line)
        for pattern in (_PHRASE, _WORD):
            cells = pattern.findall(line)
            if len(cells) == len(self._spans) and (pattern is _PHRASE or not self._padded):
                return cells
        for pattern in (_PHRASE, _WORD) if lined_up else ():
            placed = self._placed(list(pattern.finditer(line)))
            if placed and (self._spaced_ids or len(_WORD.findall(placed[self._id])) < 2):
                return placed
        # Neither count nor place tells the columns. Past the last one, the row is a bad one.
        cells = _WORD.findall(line)
        lone_id = len(cells) == 1 and (cells[0].isdigit() or not self._digit_ids)
        if not cells or lone_id or len(cells) >= len(self._spans):
            return cells
        return [*cells[:-1], *[""] * (len(self._spans) - len(cells) + 1), cells[-1]]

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


ALIGNED = Format(
    name="aligned",
    import_label=gettext_lazy("Columns set apart by spaces"),
    options=("encoding", "header"),
    resembles=_resembles,
    read=_read,
)
