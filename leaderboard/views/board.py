"""The part of a room's page that updates itself.

Pages ask for it every second, so those that show the same board share one drawing.
"""

import hashlib
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import urlencode

from cachetools import TTLCache
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import get_language

from accounts.roles import Actor, Right
from core.database import execute
from core.errors import Refusal
from core.web import Form, Text, whole_number
from leaderboard import boards, playing, rooms, times
from leaderboard.boards import Board, Ranked
from leaderboard.models import Room, Standing
from leaderboard.ranking.base import View
from tags.query.tree import Query
from tags.segments.asked import parse_checked
from tags.store import ids

SHARED_SECONDS = 0.4  # For this long after a look at the room, nobody looks again.
_LIFE_SECONDS = 300
_cache_lock = threading.Lock()
PAGE = 100
PODIUM = 3


class Drawing(NamedTuple):
    version: str
    html: str


_BLANK = Drawing("", "")


@dataclass
class _Cached:
    drawing: Drawing = _BLANK
    source: Hashable = None
    good_until: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_cache: TTLCache[Hashable, _Cached] = TTLCache(200, _LIFE_SECONDS)


def shared_drawing(
    pk: int, variant: Hashable, draw: Callable[[Room], str], *, fresh: bool
) -> Drawing:
    """`variant` must hold everything besides the data that `draw` depends on."""
    with _cache_lock:
        cached = _cache.setdefault((pk, variant, get_language()), _Cached())
    # A page that only asks for news takes the last drawing rather than wait for the next.
    if cached.lock.acquire(blocking=fresh or not cached.drawing.version):
        try:
            if fresh or monotonic() >= cached.good_until:
                _redraw(cached, pk, draw)
        finally:
            cached.lock.release()
    return cached.drawing


def news(request: HttpRequest, latest: Drawing) -> HttpResponse:
    unchanged = request.GET.get("seen") == latest.version
    return HttpResponse(status=204) if unchanged else HttpResponse(latest.html)


def forget_drawings() -> None:
    with _cache_lock:
        _cache.clear()


def _redraw(cached: _Cached, pk: int, draw: Callable[[Room], str]) -> None:
    began = monotonic()
    room = rooms.settled(rooms.current(pk))
    [(change,)] = execute("SELECT MAX(id) FROM tags_change")  # Tags, segments, operators' actions.
    source = (room.revision, playing.is_playing(room), change)
    if source != cached.source:
        html = draw(room)
        version = hashlib.blake2b(html.encode(), digest_size=8).hexdigest()
        seen = format_html('<input type="hidden" id="seen" name="seen" value="{}">', version)
        cached.drawing, cached.source = Drawing(version, seen + html), source
    # A board that is slow to draw is drawn less often, rather than all the time.
    cached.good_until = monotonic() + max(SHARED_SECONDS, monotonic() - began)


class BoardForm(Form):
    view = Text(parse=lambda text: View.ALL if text == View.ALL else View.ONLINE)
    q = Text()
    find = Text()
    page = Text(parse=lambda text: whole_number(text) or 1)
    standing = Text(parse=lambda text: whole_number(text) or 0)


@dataclass(frozen=True)
class Selection:
    """Which board a page shows."""

    view: View = View.ONLINE
    q: str = ""
    find: str = ""
    page: int = 1
    standing: int = 0  # The viewer who was clicked, by a number that says nothing of their ID.

    @classmethod
    def of(cls, request: HttpRequest) -> "Selection":
        return cls(**BoardForm.read(request.GET))

    def query(self, actor: Actor) -> Query | None:
        return parse_checked(actor, self.q) if self.q else None

    def link(self, **changed: Any) -> str:
        """A query string, with its question mark."""
        values, usual = vars(replace(self, **changed)), vars(Selection())
        return "?" + urlencode({name: v for name, v in values.items() if v != usual[name]})


def drawing(actor: Actor, pk: int, selection: Selection, *, fresh: bool) -> Drawing:
    if selection.q:
        boards.require_filtering(actor)
    can = {"users": actor.can(Right.USERS), "edit": actor.can(Right.EDIT)}
    masked = boards.is_masked_for(actor)

    def draw(room: Room) -> str:
        context: dict[str, Any] = {"room": room, "selection": selection, "can": can}
        wanted = _wanted(room, selection)
        try:
            query = selection.query(actor)
            with boards.opened(room, selection.view, query, masked=masked) as board:
                context |= _contents(board, selection, wanted, with_tags=can["users"])
        except Refusal as refusal:
            context["error"] = str(refusal)
        context |= {"playing": playing.is_playing(room), "live": rooms.is_live(room)}
        if can["edit"]:
            hidden = Standing.objects.filter(room=room, hidden=True)
            context["hidden"] = hidden.count()
            context["place_hidden"] = wanted and hidden.filter(user_id=wanted).exists()
        return render_to_string("leaderboard/board.html", context)

    variant = (selection, masked, *can.values(), timezone.get_current_timezone_name())
    return shared_drawing(pk, variant, draw, fresh=fresh)


def _wanted(room: Room, selection: Selection) -> str:
    """The ID of the viewer to show with their neighbours, if any."""
    if not selection.standing:
        return selection.find and ids.as_stored([selection.find])[0]
    clicked = Standing.objects.filter(room=room, pk=selection.standing)
    return clicked.values_list("user_id", flat=True).first() or ""


def _contents(
    board: Board, selection: Selection, wanted: str, *, with_tags: bool
) -> dict[str, Any]:
    offset = (selection.page - 1) * PAGE
    ranked = board.page(offset, PAGE + 1)
    more, ranked = len(ranked) > PAGE, ranked[:PAGE]
    place = board.place(wanted) if wanted else None
    around = place.around if place else []
    tags = boards.few_tags([entry for rank, entry in ranked + around]) if with_tags else {}
    zone, day = timezone.get_current_timezone(), timezone.localdate()
    unfound = selection.link(find="", standing=0)
    finding = f"{unfound}{'' if unfound == '?' else '&'}standing="

    def row(one: Ranked) -> dict[str, Any]:
        """Flat and already text: a template is slow at attributes and at numbers."""
        rank, entry = one
        moment = times.moment(entry.entered_at).astimezone(zone)
        exactly = moment.replace(tzinfo=None).isoformat(" ", "milliseconds")
        return {
            "key": str(entry.id),
            "rank": f"{rank:,}",
            "id": entry.user_id,
            "name": "" if entry.name == entry.user_id else entry.name,
            "link": f"{finding}{entry.id}",
            "online": entry.online,
            "found": place and entry.id == place.entry.id,
            "tags": tags.get(entry.position),
            "entered": exactly[11:19] if moment.date() == day else exactly[:16],
            "entered_exactly": exactly,
            "contribution": f"{entry.contribution:,}",
        }

    rows, apart = [row(one) for one in ranked], PODIUM if selection.page == 1 else 0
    return {
        "room": board.room,
        "podium": rows[:apart],
        "rows": rows[apart:],
        "place": place,
        "around": [row(one) for one in around],
        "unfound": unfound,
        "first": offset + 1,
        "last": offset + len(rows),
        "size": None if selection.q else selection.view.size(board.room),
        "top": selection.link(page=1),
        "previous": selection.page > 1 and selection.link(page=selection.page - 1),
        "next": more and selection.link(page=selection.page + 1),
    }
