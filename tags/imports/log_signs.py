"""What shows that a file is a log, and that a log's `id` may not be the user's."""

import re

from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports import labels
from tags.imports.options import Repeats
from tags.imports.problems import Problem, Remedy
from tags.imports.report import ColumnReport, Report
from tags.imports.rows import Table
from tags.lookalikes import exact_users
from tags.query.names import name_key

_EVENTS = ("event", "eventname", "eventtype", "事件", "事件名称")
# A date that a user has one of.
_PERSONAL = re.compile(
    "birth|dob|signup|join|regist|since|last|first|updated|modified|expir|生日|出生|注册|最[近后]|首次"
)
_WHO = re.compile(
    r".*(e?mail(address)?|phone(number)?|mobile|邮箱|手机号?码?|电话)"
    r"|(user|customer|client|member|player|buyer|payer|visitor|subscriber|account)(id|name)?"
    r"|login|用户名?|会员|客户|买家|账号"
)
_CONTACT = re.compile(r"@|^\+?[\d ()-]{7,}$")


def names_events(name: str) -> bool:
    return labels.squeezed(name) in _EVENTS


def names_users(name: str) -> bool:
    return bool(_WHO.fullmatch(labels.squeezed(name)))


def is_bare_id(name: str) -> bool:
    return labels.squeezed(name) in ("id", "uuid", "guid")


def ask_if_events(report: Report, guessed: list[str]) -> None:
    """Call once a table's columns have their kinds."""
    events = next(filter(names_events, guessed), None)
    if events and report.options.repeats != Repeats.LAST and (when := _when(report)):
        cause = _("This looks like a log: %(what)s names events, and %(when)s says when.")
        raise Problem(cause % {"what": quoted(events), "when": quoted(when)}, Remedy.LOG)


def ask_if_orders(table: Table, report: Report) -> None:
    """Where a bare `id` may number the rows, and another column say whose they are."""
    options = report.options
    if options.id_column or options.repeats == Repeats.LAST or not (when := _when(report)):
        return
    id_column = [column.kind for column in report.columns].index(ColumnReport.ID)
    own = _sample(table, id_column)
    if not is_bare_id(table.names[id_column]) or _are_users(own):
        return
    for at, name in enumerate(table.names):
        values = [v for v in _sample(table, at) if _CONTACT.search(v)] if names_users(name) else []
        repeats = len(values) - len(set(values)) - (len(own) - len(set(own)))
        if 2 * len(values) > len(own) and (5 * repeats > len(values) or _are_users(values)):
            cause = _("This looks like a log: %(who)s says who, and %(when)s says when.")
            raise Problem(cause % {"who": quoted(name), "when": quoted(when)}, Remedy.LOG)


def _sample(table: Table, column: int) -> list[str]:
    cells = (row.cells[column].strip() for row in table.sample if column < len(row.cells))
    return list(filter(None, cells))


def _are_users(texts: list[str]) -> bool:
    return 2 * len(exact_users(texts)) > len(set(texts))


def ask_if_repeating(report: Report, users: int, conflict: str) -> None:
    """Call when the rows of some user differ."""
    # Someone who leaves out bad rows expects a few to differ.
    share = 1 / 3 if report.options.skip_bad_rows else 1 / 10
    if report.applied - users > share * report.applied and (when := _when(report)):
        cause = _("This looks like a log: users have several rows, and %s says when.")
        raise Problem(f"{cause % quoted(when)} {conflict}", Remedy.LOG)


def _when(report: Report) -> str | None:
    chosen = {*map(name_key, report.options.columns)}
    dated = (c.name for c in report.columns if c.kind == "date" and name_key(c.name) not in chosen)
    found = (name for name in dated if not _PERSONAL.search(labels.squeezed(name)))
    return None if report.options.is_log else next(found, None)
