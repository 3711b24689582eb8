"""Which board a page shows. All of it is in the URL."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest

from config.web import typed
from leaderboard.ranking.base import View
from tags.query.tree import Query
from tags.store.unknown_values import parse_checked


@dataclass(frozen=True)
class Choice:
    view: View = View.ONLINE
    q: str = ""
    find: str = ""
    page: int = 1
    standing: int = 0  # The viewer who was clicked, by a number that says nothing of their ID.

    @classmethod
    def of(cls, request: HttpRequest) -> "Choice":
        view = View.ALL if typed(request, "view") == View.ALL else View.ONLINE
        page = whole_number(typed(request, "page")) or 1
        standing = whole_number(typed(request, "standing")) or 0
        return cls(view, typed(request, "q"), typed(request, "find"), page, standing)

    @property
    def query(self) -> Query | None:
        return parse_checked(self.q) if self.q else None

    def link(self, **changed: Any) -> str:
        """A query string, with its question mark."""
        values, usual = vars(replace(self, **changed)), vars(Choice())
        return "?" + urlencode({name: v for name, v in values.items() if v != usual[name]})


def whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 12 else None
