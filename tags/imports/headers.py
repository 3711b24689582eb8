"""Finding the header among a file's first rows, and the ID column in the header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.imports.identity import is_user
from tags.imports.options import Header, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import GUARD, Row
from tags.query.names import name_key

HEAD_ROWS = 100
MAX_COLUMNS = 5_000
TITLE_ROWS = 20

_WHO = "user|customer|cust|member|client|account|subscriber|contact|player|用户|会员|客户"
_ID_NAME = re.compile(
    f"({_WHO})?(u?ids?|uuid|guid)|({_WHO})(no|number|编号|号)|(open|union|external|distinct)id"
)
# These head a list, but beside other columns they may be just something known about the user.
_LIST_NAME = re.compile(
    f"({_WHO})s?|({_WHO})?(e?mails?(address(es)?)?|(phone|mobile|tel|telephone)(s|numbers?)?)"
    "|username|login|identifier|手机号?码?|电话(号码)?|(电子)?邮箱|用户名|账号|编号"
)


class Layout(NamedTuple):
    names: list[str]
    headed: bool
    start: int  # How many rows come before the data.


def heads_ids(cell: str, options: Options) -> bool:
    """Whether this cell would make its row a header."""
    if options.id_column and options.header != Header.NO:
        return name_key(column_name(cell, guarded=True)) == name_key(options.id_column)
    return is_id_name(cell) or bool(_LIST_NAME.fullmatch(_squeezed(cell)))


def is_title(line: str, below: Sequence[Sequence[str]], options: Options) -> bool:
    """A word such as "Members" heads a list, unless a header with an ID column follows it."""
    if options.id_column or is_id_name(line):
        return False
    return any(len(cells) > 1 and any(map(is_id_name, cells)) for cells in below[:3])


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_squeezed(name)))


def column_name(cell: str, *, guarded: bool) -> str:
    name = re.sub(r"\s*[\t\n\r]\s*", " ", cell.strip())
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
    at = None if options.header == Header.NO else _header_row(head, options)
    if at is None:
        return Layout([""] * len(head[filled[0]].cells), False, 0)
    if at > filled[0]:
        where = {"line": head[at].line, "title": quoted(head[filled[0]].filled[0])}
        report.note(_("The header is on line %(line)s. Left out above it: %(title)s.") % where)
    return Layout([column_name(cell, guarded=guarded) for cell in head[at].cells], True, at + 1)


def named_header(head: Sequence[Row], options: Options) -> int | None:
    """The first row that names an ID column and has only titles above it."""
    for index, row in enumerate(head[:TITLE_ROWS]):
        below = [other.filled for other in head[index + 1 :]]
        if len(row.filled) == 1 and is_title(row.filled[0], below, options):
            continue
        if any(heads_ids(cell, options) for cell in row.filled):
            return index if options.id_column or _under_titles(head, index) else None
    return None


def _header_row(head: Sequence[Row], options: Options) -> int | None:
    if (named := named_header(head, options)) is not None:
        return named
    widths = [len(row.filled) for row in head]
    if max(widths) > 1:
        return next(index for index, width in enumerate(widths) if width > 1)
    first, *rest = (row.filled[0] for row in head if row.filled)
    if options.header == Header.YES:
        return widths.index(1)
    if _stands_out(first, rest) and not is_user(first):
        cause = _("The first line, %s, could be a header or a user's ID.") % quoted(first)
        raise Problem(cause, Remedy.HEADER)
    return None


def _under_titles(head: Sequence[Row], index: int) -> bool:
    above = [row.filled for row in head[:index] if row.filled]
    if not above or not head[index - 1].filled:
        return True
    if (width := len(head[index].filled)) > 1:
        return all(len(cells) < width for cells in above)
    below = [row.filled[0] for row in head[index + 1 :] if row.filled]
    return all(len(cells) > 1 or _stands_out(cells[0], below) for cells in above)


def _stands_out(first: str, rest: Sequence[str]) -> bool:
    """Whether a line reads like words, where the others read like IDs."""
    if re.search(r"(?i:[ _]ids?)$|[a-z]I[Dd]$", first) and not re.search(r"\d", first):
        return True
    return bool(rest) and any(
        not re.search(mark, first) and sum(bool(re.search(mark, t)) for t in rest) > 0.9 * len(rest)
        for mark in (r"[\d@]", r"^\S+$", r"^[ -~]+$")
    )


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))
