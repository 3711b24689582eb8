"""Finding the header among a file's first rows, and the ID column in the header."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.formats.source import HEADER, Header, NoRows, Problem, ReadOptions, Source
from tags.formats.table import BREAK, GUARD, MAX_CELL, Row, cell_too_long, filled_cells, place
from tags.query.names import name_key
from tags.store.match_keys import trimmed

MAX_COLUMNS = 5_000
TITLE_ROWS = 20
RECORD = "bitsift:id_column="  # Begins the last name in the header of a file of rejected rows.
# What databases, spreadsheets and programs write where an ID is missing.
NO_ID = (
    r"^(?:(?i:\(?null\)?|undefined|#?n/a|#ref!|#value!|#div/0!|#name\?|#null!|#num!)"
    r"|\\N|nan|NaN|NAN|None|<NA>|\[object Object\])$"
)

_WHO = "user|customer|cust|member|client|account|subscriber|contact|player|用户|会员|客户"
_HASH = "hash(ed|es)?|md5|sha(1|256|512)"
_VALUE = re.compile(r".*@.*|\W*\d[\W\d]*")  # Seldom a column's name.
_REASON = re.compile(r"(?s)(?=.*(“|ID|user|用户)).*[.。\]]")
_YEAR = re.compile(r"(19|20)\d\d")
_ID_LIKE = re.compile(r"\S*[\d@]\S*|\+[\d ()-]+")
_ID_MARKS = (r"[\d@]", r"^\S+$", r"^[ -~]+$", r"^[\W\d]+$", "@", r"^[\da-fA-F-]{16,}$")


class Rank(IntEnum):
    """What a column's name says about whether it holds user IDs."""

    NONE = 0
    PEOPLE = 1  # "Members" may head a list, but is as often a title.
    HANDLE = 2  # "email" heads a list, but beside other columns may be just a fact about the user.
    ID = 3


_NAMES = {
    Rank.ID: re.compile(
        f"({_WHO})?(u?ids?|uuid|guid)|({_WHO})(no|number|编号|号)|(open|union|external|distinct)id"
    ),
    Rank.HANDLE: re.compile(
        f"({_HASH})?({_WHO})?(e?mails?(address(es)?)?|(phone|mobile|tel|telephone)(s|numbers?)?)"
        rf"(\d|{_HASH})?|{_HASH}|({_WHO}|full|nick)?names?|login|identifier|idfa|gaid|imei|oaid"
        f"|(手机号?码?|电话(号码)?|(电子)?邮箱)({_HASH})?|用户名|姓名|账号|编号"
    ),
    Rank.PEOPLE: re.compile(f"({_WHO})s?"),
}


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


def name_rank(name: str) -> Rank:
    letters = squeezed(name)
    return next((rank for rank, names in _NAMES.items() if names.fullmatch(letters)), Rank.NONE)


def rank(cell: str, options: ReadOptions) -> Rank:
    """How surely this cell makes its row a header."""
    if cell.startswith(RECORD):
        return Rank.ID
    if options.id_column and options.header != Header.NO:
        named = name_key(column_name(cell, guarded=True)) == name_key(options.id_column)
        return Rank.ID if named else Rank.NONE
    if options.match_attribute and name_key(cell) == name_key(options.match_attribute):
        return Rank.ID
    return name_rank(cell)


def is_id_name(name: str) -> bool:
    return name_rank(name) == Rank.ID


def added_columns(names: Sequence[str]) -> int:
    """How many of the first columns are a rejected row's line and reason, in any language."""
    line = int(any(name in translations("line") for name in names[:1]))
    return line + any(name in translations("reason") for name in names[line : line + 1])


def heads_rejects(names: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether these are rejected rows whose header has lost its `RECORD` cell."""
    reasons = filled_cells(rows, 1)
    ours = all(_REASON.fullmatch(reason) for reason in reasons)
    return len(names) > 2 and bool(reasons) and ours and added_columns(names) == 2


def translations(message: str) -> set[str]:
    """The message in each language, since a file may have been written in any."""
    found = set()
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            found.add(_(message))
    return found


def column_name(cell: str, *, guarded: bool) -> str:
    name = BREAK.sub(" ", trimmed(cell))
    return re.sub(GUARD, r"\1", name) if guarded else name


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        cause = _(
            "The file has over %s columns. Split it, or list tags in one column named “tags”."
        )
        raise Refusal(cause % f"{MAX_COLUMNS:,}")


def find_layout(
    head: Sequence[Row], source: Source, *, guarded: bool = False
) -> tuple[list[str], bool, int]:
    """The columns' names, whether a header gave them, and how many rows come before the data."""
    filled = [index for index, row in enumerate(head) if row.filled]
    if not filled:
        raise NoRows
    check_width(max(len(head[index].cells) for index in filled))
    for row in head:
        if any(len(cell.removesuffix("\n")) > MAX_CELL for cell in row.cells):
            raise cell_too_long(place(row.line, ""))
    if any(cell.startswith(RECORD) for cell in head[filled[0]].cells):
        at: int | None = filled[0]
    else:
        at = None if source.options.header == Header.NO else _header_row(head, source.options)
    if at is None:
        return [""] * len(head[filled[0]].cells), False, 0
    if at > filled[0]:
        where = {"line": head[at].line, "title": quoted(head[filled[0]].filled[0])}
        note = _("The header is on line %(line)s. Left out above it: %(title)s.")
        source.findings.notes.append(note % where)
    return [column_name(cell, guarded=guarded) for cell in head[at].cells], True, at + 1


def named_header(head: Sequence[Row], options: ReadOptions) -> int | None:
    """The first of the early rows that most surely name an ID column."""
    ranks = {
        index: best
        for index, row in enumerate(head[:TITLE_ROWS])
        if (best := max((rank(cell, options) for cell in row.filled), default=Rank.NONE))
        and (options.id_column or _could_head(head, index, best, options))
    }
    at = max(ranks, key=ranks.__getitem__, default=None)
    if at is None or len(head[at].filled) > 1:
        return at
    # "User IDs" alone on its line is a title if another header comes before any ID.
    for later in ranks:
        if later > at and ranks[later] == ranks[at] and head[later].filled != head[at].filled:
            return at if _under_ids(head[at + 1 :], later - at - 1) else later
    return at


def holds_users(head: Sequence[Row], options: ReadOptions) -> bool:
    """Whether these rows plainly name or hold IDs, as a workbook's cover sheet does not."""
    if (at := named_header(head, options)) is None:
        cells = [row.filled[0] for row in head if row.filled]
    else:
        column = _best_column(head[at], options)
        if rank(head[at].cells[column], options) == Rank.ID:
            return any(row.filled for row in head[at + 1 :])
        cells = filled_cells(head[at + 1 :], column)
    return _mostly([bool(_ID_LIKE.fullmatch(cell)) for cell in cells])


def _could_head(head: Sequence[Row], index: int, best: Rank, options: ReadOptions) -> bool:
    """A name such as "ID" is also found in titles, and among the data."""
    cells, column = head[index].filled, _best_column(head[index], ReadOptions())
    above, below = (
        [row for row in rows if row.filled] for rows in (head[:index], head[index + 1 :])
    )
    under = filled_cells(below, column)
    names = [cells[0], *(cell for cell in cells[1:] if not _YEAR.fullmatch(cell))]
    valued = any(map(_VALUE.fullmatch, names))
    if len(cells) == 2 and valued and not (under and _ID_LIKE.fullmatch(under[0])):
        return False  # "Account ID:", and the account's number.
    too_narrow = _mostly([len(row.filled) > len(cells) for row in below])
    if not above:
        return best > Rank.PEOPLE or not too_narrow
    if (len(cells) == 1 and options.is_user(cells[0])) or (
        best < Rank.ID and _under_ids(head, index)
    ):
        return False
    if all(len(row.filled) < len(cells) for row in above):
        return not (valued and _under_ids(head, index))
    # Idaho and Indonesia are "ID" among other codes of two letters.
    coded = _mostly([len(cell) == 2 and cell.isalpha() for cell in under])
    blends = all(
        _shape(cell.strip()) in map(_shape, filled_cells(below, at))
        for at, cell in enumerate(head[index].cells)
        if cell.strip()
    )
    if blends and len(cells) > 1:
        return False
    return not (valued or coded or (too_narrow and len(above[-1].filled) > len(cells)))


def _header_row(head: Sequence[Row], options: ReadOptions) -> int | None:
    if (named := named_header(head, options)) is not None:
        if len(head[named].filled) == 1 and not options.header and _under_ids(head, named):
            cause = _(
                "Line %(line)s, %(name)s, could be a header, but lines above it look like IDs."
            )
            details = {"line": head[named].line, "name": quoted(head[named].filled[0])}
            raise Problem(cause % details, HEADER)
        return named
    rows = [row for row in head if row.filled]
    wide = [row for row in rows if len(row.filled) > 1]
    if wide and not _has_strays(rows, wide):
        return head.index(wide[0])
    if options.header == Header.YES:
        return head.index(rows[0])
    first, *rest = (row.filled[0] for row in rows)
    if _stands_out(first, rest) and not (options.is_user(first) or re.match(NO_ID, first)):
        cause = _("The first line, %s, could be a header or a user's ID.") % quoted(first)
        raise Problem(cause, HEADER)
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
    return _mostly([_shape(cell) in shapes and not name_rank(cell) for cell in lone])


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


def _best_column(row: Row, options: ReadOptions) -> int:
    return max(range(len(row.cells)), key=lambda at: rank(row.cells[at].strip(), options))


def _mostly(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
