"""Answers the pages that ask every second. Those that show the same board share one drawing."""

import hashlib
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from cachetools import TTLCache
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import get_language

from config.database import execute
from leaderboard import playing, rooms, timeouts
from leaderboard.models import Room

SHARED_SECONDS = 0.4  # For this long after a look at the room, nobody looks again.
_LIFE_SECONDS = 300


class Drawing(NamedTuple):
    version: str
    html: str


_BLANK = Drawing("", "")


@dataclass
class _Easel:
    drawing: Drawing = _BLANK
    source: Hashable = None
    good_until: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_easels: TTLCache[Hashable, _Easel] = TTLCache(200, _LIFE_SECONDS)
_easels_lock = threading.Lock()


def drawing(pk: int, variant: Hashable, draw: Callable[[Room], str], *, fresh: bool) -> Drawing:
    """`variant` must hold everything besides the data that `draw` depends on."""
    with _easels_lock:
        easel = _easels.setdefault((pk, variant, get_language()), _Easel())
    # A page that only asks for news takes the last drawing rather than wait for the next.
    if easel.lock.acquire(blocking=fresh or not easel.drawing.version):
        try:
            if fresh or monotonic() >= easel.good_until:
                _redraw(easel, pk, draw)
        finally:
            easel.lock.release()
    return easel.drawing


def news(request: HttpRequest, latest: Drawing) -> HttpResponse:
    unchanged = request.GET.get("seen") == latest.version
    return HttpResponse(status=204) if unchanged else HttpResponse(latest.html)


def forget() -> None:
    with _easels_lock:
        _easels.clear()


def _redraw(easel: _Easel, pk: int, draw: Callable[[Room], str]) -> None:
    began = monotonic()
    room = timeouts.settled(rooms.current(pk))
    [(change,)] = execute("SELECT MAX(id) FROM tags_change")  # Tags, segments, operators' actions.
    source = (room.revision, playing.is_playing(room), change)
    if source != easel.source:
        html = draw(room)
        version = hashlib.blake2b(html.encode(), digest_size=8).hexdigest()
        seen = format_html('<input type="hidden" id="seen" name="seen" value="{}">', version)
        easel.drawing, easel.source = Drawing(version, seen + html), source
    # A board that is slow to draw is drawn less often, rather than all the time.
    easel.good_until = monotonic() + max(SHARED_SECONDS, monotonic() - began)
