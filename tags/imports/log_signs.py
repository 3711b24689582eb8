"""What shows that a file is a log, that its `id` may not be the user's, and that it needs a key."""

import re

from django.utils.translation import gettext as _

from core.errors import quoted
from tags.attribute_types import DATE
from tags.formats.headers import squeezed
from tags.formats.source import Problem
from tags.formats.table import Table, filled_cells
from tags.imports import remedies
from tags.imports.columns.numbers import SumColumn
from tags.imports.options import Repeats, Totals
from tags.imports.reports import ColumnReport, Layout
from tags.models import Kind
from tags.query.names import name_key
from tags.store.effects import Outcome
from tags.users.lookalikes import exact_users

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
_MANY = 100  # Rows. So is a tenth of an event's new ones.
_CONTACT = re.compile(r"@|^\+?[\d ()-]{7,}$")


def names_events(name: str) -> bool:
    return squeezed(name) in _EVENTS


def names_users(name: str) -> bool:
    return bool(_WHO.fullmatch(squeezed(name)))


def is_bare_id(name: str) -> bool:
    return squeezed(name) in ("id", "uuid", "guid")


def ask_if_events(layout: Layout, guessed: list[str]) -> None:
    """Stop at a table with a date and a column named `event`, unless that was given a kind."""
    events = next(filter(names_events, guessed), None)
    if events and layout.options.repeats != Repeats.LAST and (when := _when(layout)):
        cause = _("This looks like a log: %(what)s names events, and %(when)s says when.")
        raise Problem(cause % {"what": quoted(events), "when": quoted(when)}, remedies.LOG)


def ask_if_orders(table: Table, layout: Layout) -> None:
    """Stop at a table like `id,email,date`, whose `id` numbers orders rather than users."""
    options = layout.options
    if options.id_column or options.repeats == Repeats.LAST or not (when := _when(layout)):
        return
    id_column = [column.kind for column in layout.columns].index(ColumnReport.ID)
    own = filled_cells(table.sample, id_column)
    if not is_bare_id(table.names[id_column]) or _are_users(own):
        return
    for at, name in enumerate(table.names):
        cells = filled_cells(table.sample, at) if names_users(name) else []
        values = list(filter(_CONTACT.search, cells))
        repeats = len(values) - len(set(values)) - (len(own) - len(set(own)))
        if 2 * len(values) > len(own) and (5 * repeats > len(values) or _are_users(values)):
            cause = _("This looks like a log: %(who)s says who, and %(when)s says when.")
            raise Problem(cause % {"who": quoted(name), "when": quoted(when)}, remedies.LOG)


def _are_users(texts: list[str]) -> bool:
    return 2 * len(exact_users(texts)) > len(set(texts))


def ask_if_repeating(layout: Layout, rows: int, users: int, conflict: str) -> None:
    """Some user's rows differ. If many users have several rows, say that it may be a log."""
    # Someone who leaves out bad rows expects a few to differ.
    share = 1 / 3 if layout.options.skip_bad_rows else 1 / 10
    if rows - users > share * rows and (when := _when(layout)):
        cause = _("This looks like a log: users have several rows, and %s says when.")
        raise Problem(f"{cause % quoted(when)} {conflict}", remedies.LOG)


def ask_if_corrections(layout: Layout, outcome: Outcome) -> None:
    """Without a key, a row that has changed since an earlier log would count a second time."""
    for event, counts in outcome.occurrences.items() if not layout.options.key_column else ():
        if counts.keyless or counts.resembling >= min(max(counts.added / 10, 2), _MANY):
            cause = _(
                "%(count)s rows have the user and the time of a stored occurrence of %(event)s,"
                " but differ from it otherwise."
            )
            details = {"count": f"{counts.resembling:,}", "event": quoted(event)}
            raise Problem(cause % details, remedies.KEY_COLUMN)


def ask_if_summed(layout: Layout, outcome: Outcome) -> None:
    """A log that overlaps the last one has rows that are in the users' totals already."""
    again = outcome.rows.same + outcome.rows.corrected
    sums = (column.name for column in layout.columns if column.kind == SumColumn.kind)
    onto_stored = any(e.kind == Kind.ATTRIBUTE and e.replaced for e in outcome.effects)
    if again and onto_stored and layout.options.totals == Totals.ADD and (name := next(sums, "")):
        cause = _("%(count)s rows were imported before, so %(name)s would count twice for them.")
        details = {"count": f"{again:,}", "name": quoted(name)}
        raise Problem(cause % details, remedies.OVERLAPPING_TOTALS)


def _when(layout: Layout) -> str | None:
    """The column of dates that could say when something happened, in a table of users."""
    chosen = {*map(name_key, layout.options.columns)}
    dated = [c.name for c in layout.columns if c.kind == DATE.name]
    found = (n for n in dated if name_key(n) not in chosen and not _PERSONAL.search(squeezed(n)))
    return None if layout.options.is_log else next(found, None)
