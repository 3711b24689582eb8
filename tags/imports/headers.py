"""Finding the header among a file's first rows, and the ID column in the header."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.imports import labels
from tags.imports.identity import NO_ID, is_user
from tags.imports.labels import Rank
from tags.imports.options import Header, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import BREAK, GUARD, MAX_CELL, Row, cell_too_long, place
from tags.query.names import name_key
from tags.store.spellings import trimmed

HEAD_ROWS = 100
MAX_COLUMNS = 5_000
TITLE_ROWS = 20
RECORD = "bitsift:id_column="  # Begins the last name in the header of a file of rejected rows.

_VALUE = re.compile(r".*@.*|\W*\d[\W\d]*")  # Seldom a column's name.
_REASON = re.compile(r"(?s)(?=.*(“|ID|user|用户)).*[.。\]]")
_YEAR = re.compile(r"(19|20)\d\d")
_ID_LIKE = re.compile(r"\S*[\d@]\S*|\+[\d ()-]+")
_ID_MARKS = (r"[\d@]", r"^\S+$", r"^[ -~]+$", r"^[\W\d]+$", "@", r"^[\da-fA-F-]{16,}$")


class Layout(NamedTuple):
    names: list[str]
    headed: bool
    start: int  # How many rows come before the data.


def rank(cell: str, options: Options) -> Rank:
    """How surely this cell makes its row a header."""
    if cell.startswith(RECORD):
        return Rank.ID
    if options.id_column and options.header != Header.NO:
        named = name_key(column_name(cell, guarded=True)) == name_key(options.id_column)
        return Rank.ID if named else Rank.NONE
    return labels.rank(cell)


def heads_ids(cell: str, options: Options) -> bool:
    return bool(rank(cell, options))


def is_id_name(name: str) -> bool:
    return labels.rank(name) == Rank.ID


def added_columns(names: Sequence[str]) -> int:
    """How many of the first columns are a rejected row's line and reason, in any language."""
    line = int(any(name in _translations("line") for name in names[:1]))
    return line + any(map(is_reason_name, names[line : line + 1]))


def is_reason_name(name: str) -> bool:
    return name in _translations("reason")


def heads_rejects(names: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether these are rejected rows that lack their record. A reason quotes a cell, or an ID."""
    reasons = _column(rows, 1)
    ours = all(_REASON.fullmatch(reason) for reason in reasons)
    return len(names) > 2 and bool(reasons) and ours and added_columns(names) == 2


def _translations(message: str) -> set[str]:
    found = set()
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            found.add(_(message))
    return found


def column_name(cell: str, *, guarded: bool) -> str:
    name = BREAK.sub(" ", trimmed(cell))
    return re.sub(GUARD, r"\1", name) if guarded else name


def find_layout(head: Sequence[Row], options: Options, report: Report, *, guarded: bool) -> Layout:
    filled = [index for index, row in enumerate(head) if row.filled]
    if not filled:
        raise Refusal(_("The file is empty. Check that it is the right one."))
    width = max(len(head[index].cells) for index in filled)
    if width > MAX_COLUMNS:
        raise Refusal(
            _("The file has over %s columns. Split it, or list tags in one column named “tags”.")
            % f"{MAX_COLUMNS:,}"
        )
    for row in head:
        if any(len(cell.removesuffix("\n")) > MAX_CELL for cell in row.cells):
            raise cell_too_long(place(row.line, ""))
    recorded = any(cell.startswith(RECORD) for cell in head[filled[0]].cells)
    at = (
        filled[0]
        if recorded
        else None
        if options.header == Header.NO
        else _header_row(head, options)
    )
    if at is None:
        return Layout([""] * len(head[filled[0]].cells), False, 0)
    if at > filled[0]:
        where = {"line": head[at].line, "title": quoted(head[filled[0]].filled[0])}
        report.note(_("The header is on line %(line)s. Left out above it: %(title)s.") % where)
    return Layout([column_name(cell, guarded=guarded) for cell in head[at].cells], True, at + 1)


def named_header(head: Sequence[Row], options: Options) -> int | None:
    """The first of the early rows that most surely name an ID column."""
    ranks = {
        index: best
        for index, row in enumerate(head[:TITLE_ROWS])
        if (best := max((rank(cell, options) for cell in row.filled), default=Rank.NONE))
        and (options.id_column or _could_head(head, index, best))
    }
    at = max(ranks, key=ranks.__getitem__, default=None)
    if at is None or len(head[at].filled) > 1:
        return at
    # "User IDs" alone on its line is a title if another header comes before any ID.
    for later in ranks:
        if later > at and ranks[later] == ranks[at] and head[later].filled != head[at].filled:
            return at if _under_ids(head[at + 1 :], later - at - 1) else later
    return at


def holds_users(head: Sequence[Row], options: Options) -> bool:
    """Whether these rows plainly name or hold IDs, as a workbook's cover sheet does not."""
    if (at := named_header(head, options)) is None:
        cells = [row.filled[0] for row in head if row.filled]
    else:
        column = _best_column(head[at], options)
        if rank(head[at].cells[column], options) == Rank.ID:
            return any(row.filled for row in head[at + 1 :])
        cells = _column(head[at + 1 :], column)
    return _mostly([bool(_ID_LIKE.fullmatch(cell)) for cell in cells])


def _could_head(head: Sequence[Row], index: int, best: Rank) -> bool:
    """A name such as "ID" is also found in titles, and among the data."""
    cells, column = head[index].filled, _best_column(head[index], Options())
    above, below = (
        [row for row in rows if row.filled] for rows in (head[:index], head[index + 1 :])
    )
    under = _column(below, column)
    names = [cells[0], *(cell for cell in cells[1:] if not _YEAR.fullmatch(cell))]
    valued = any(map(_VALUE.fullmatch, names))
    if len(cells) == 2 and valued and not (under and _ID_LIKE.fullmatch(under[0])):
        return False  # "Account ID:", and the account's number.
    too_narrow = _mostly([len(row.filled) > len(cells) for row in below])
    if not above:
        return best > Rank.PEOPLE or not too_narrow
    if (len(cells) == 1 and is_user(cells[0])) or (best < Rank.ID and _under_ids(head, index)):
        return False
    if all(len(row.filled) < len(cells) for row in above):
        return not (valued and _under_ids(head, index))
    # Idaho and Indonesia are "ID" among other codes of two letters.
    coded = _mostly([len(cell) == 2 and cell.isalpha() for cell in under])
    blends = all(
        _shape(cell.strip()) in map(_shape, _column(below, at))
        for at, cell in enumerate(head[index].cells)
        if cell.strip()
    )
    if blends and len(cells) > 1:
        return False
    return not (valued or coded or (too_narrow and len(above[-1].filled) > len(cells)))


def _header_row(head: Sequence[Row], options: Options) -> int | None:
    if (named := named_header(head, options)) is not None:
        if len(head[named].filled) == 1 and not options.header and _under_ids(head, named):
            cause = _(
                "Line %(line)s, %(name)s, could be a header, but lines above it look like IDs."
            )
            details = {"line": head[named].line, "name": quoted(head[named].filled[0])}
            raise Problem(cause % details, Remedy.HEADER)
        return named
    rows = [row for row in head if row.filled]
    wide = [row for row in rows if len(row.filled) > 1]
    if wide and not _has_strays(rows, wide):
        return head.index(wide[0])
    if options.header == Header.YES:
        return head.index(rows[0])
    first, *rest = (row.filled[0] for row in rows)
    if _stands_out(first, rest) and not (is_user(first) or re.match(NO_ID, first)):
        cause = _("The first line, %s, could be a header or a user's ID.") % quoted(first)
        raise Problem(cause, Remedy.HEADER)
    return None


def _has_strays(rows: Sequence[Row], wide: Sequence[Row]) -> bool:
    """Whether the rows of several cells are a few of a list's, with something beside the ID."""
    shapes = {_shape(row.filled[0]) for row in rows if len(row.filled) == 1}
    alike = [cell for cell in wide[0].filled if _shape(cell) in shapes]
    if wide[0] is rows[0]:
        alike = list(filter(_ID_LIKE.fullmatch, alike))
    return 2 * len(wide) <= len(rows) and bool(alike)


def _under_ids(head: Sequence[Row], index: int) -> bool:
    """Whether the lone cells above this row are mostly written like the IDs from it on."""
    shapes = {_shape(row.filled[0]) for row in head[index + 1 :] if row.filled}
    shapes |= {_shape(cell) for cell in head[index].filled if _VALUE.fullmatch(cell)}
    lone = [row.filled[0] for row in head[:index] if len(row.filled) == 1]
    return _mostly([_shape(cell) in shapes and not labels.rank(cell) for cell in lone])


def _stands_out(first: str, rest: Sequence[str]) -> bool:
    """Whether a line reads like words, where the others read like IDs."""
    if re.search(r"(?i:[ _]ids?)$|[a-z]I[Dd]$", first) and not re.search(r"\d", first):
        return True
    return bool(rest) and any(
        not re.search(mark, first) and sum(bool(re.search(mark, t)) for t in rest) > 0.9 * len(rest)
        for mark in _ID_MARKS
    )


def _shape(cell: str) -> frozenset[str]:
    """Which kinds of letters and digits it has, and which other characters."""
    return frozenset(unicodedata.category(char) if char.isalnum() else char for char in cell)


def _best_column(row: Row, options: Options) -> int:
    return max(range(len(row.cells)), key=lambda at: rank(row.cells[at].strip(), options))


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [cell for row in rows if at < len(row.cells) and (cell := row.cells[at].strip())]


def _mostly(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
