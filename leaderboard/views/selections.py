"""Which board a page shows, as its URL says."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, ClassVar, Self
from urllib.parse import urlencode

from django.http import HttpRequest

from accounts.roles import Actor
from core.web import Form, Text, whole_number
from leaderboard import hosts, masking
from leaderboard.across.scopes import Period, Ranks, Scope, clean_day
from leaderboard.ranking.base import View
from tags.query.tree import Query
from tags.segments.asked import parse_checked


class BoardForm(Form):
    q = Text()
    find = Text()
    page = Text(parse=lambda text: whole_number(text) or 1)
    standing = Text(parse=lambda text: whole_number(text) or 0)


class RoomForm(BoardForm):
    view = Text(parse=lambda text: View.ALL if text == View.ALL else View.ONLINE)


class PeriodForm(BoardForm):
    period = Text(parse=lambda text: Period(text) if text in list(Period) else Period.WEEK)
    on = Text(parse=clean_day)
    host = Text()


@dataclass(frozen=True)
class Selection:
    form: ClassVar[type[BoardForm]]

    q: str = ""
    find: str = ""
    page: int = 1
    standing: int = 0  # Whoever was clicked, by a number that says nothing of their ID.

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        return cls(**cls.form.read(request.GET))

    def query(self, actor: Actor) -> Query | None:
        if not self.q:
            return None
        masking.require_filtering(actor)
        return parse_checked(actor, self.q)

    def fields(self, **changed: Any) -> dict[str, str]:
        """Those that are not as usual."""
        values, usual = vars(replace(self, **changed)), vars(type(self)())
        return {name: str(value) for name, value in values.items() if value != usual[name]}

    def link(self, **changed: Any) -> str:
        """A query string, with its question mark."""
        return "?" + urlencode(self.fields(**changed))

    def whole(self, **changed: Any) -> Self:
        """From its top, with nobody found."""
        return replace(self, find="", standing=0, page=1, **changed)


@dataclass(frozen=True)
class RoomSelection(Selection):
    form = RoomForm

    view: View = View.ONLINE


@dataclass(frozen=True)
class PeriodSelection(Selection):
    form = PeriodForm

    period: Period = Period.WEEK
    on: date | None = None  # Without one it follows today.
    host: str = ""

    def scope(self, ranks: Ranks) -> Scope:
        host = hosts.clean(self.host) if ranks is Ranks.GIVERS else ""
        return Scope.of(ranks, self.period, self.on, host)
