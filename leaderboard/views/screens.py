"""The big screen: ranks, names and contributions, for anyone who has its link."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from django_htmx.http import HttpResponseClientRefresh

from core.web import Form, Text, is_htmx, whole_number
from leaderboard import boards, postings
from leaderboard.across import boards as period_boards
from leaderboard.across.scopes import Period, Ranks, Scope
from leaderboard.boards import Board
from leaderboard.models import Room, Screen
from leaderboard.views import drawings
from leaderboard.views.rooms import state_of
from leaderboard.views.selections import RoomSelection

ROWS = 10
MAX_ROWS = 100


class ScreenForm(Form):
    top = Text(parse=lambda text: min(whole_number(text) or ROWS, MAX_ROWS))


class _Shared(NamedTuple):
    which: Hashable
    look: Callable[[], Hashable]
    opened: Callable[[], AbstractContextManager[Board]]


def _shared(request: HttpRequest, secret: str) -> _Shared | None:
    if not secret.isprintable():  # Databases take no NUL.
        return None
    if room := Room.objects.filter(screen_key=secret).first():
        view = RoomSelection.of(request).view
        opened = partial(boards.opened, room, view, masked=True)
        return _Shared((room.pk, view), partial(state_of, room.pk), opened)
    if link := Screen.objects.filter(secret=secret).first():
        scope = Scope.of(Ranks(link.ranks), Period(link.period), link.first_day, link.host)
        return _Shared(scope, postings.last, partial(period_boards.opened, scope, masked=True))
    return None


@login_not_required
def screen(request: HttpRequest, secret: str) -> HttpResponse:
    top = ScreenForm.read(request.GET)["top"]
    context = {"overlay": "overlay" in request.GET, "top": top}
    if (shared := _shared(request, secret)) is None:
        if is_htmx(request):
            return HttpResponseClientRefresh()
        return render(request, "leaderboard/screen.html", context, status=404)

    def draw() -> str:
        with shared.opened() as board:
            ranked = board.page(0, top)
        rows = [(rank, e.id, e.name or e.user_id or "—", e.contribution) for rank, e in ranked]
        return render_to_string("leaderboard/screen.html#rows", {"rows": rows})

    variant = ("screen", shared.which, top)
    drawing = drawings.shared(variant, shared.look, draw, fresh=not is_htmx(request))
    if is_htmx(request):
        return drawings.news(request, drawing)
    return render(request, "leaderboard/screen.html", context | {"board": mark_safe(drawing.html)})
