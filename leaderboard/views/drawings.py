"""Pages ask for their board every second, so those that show the same one share one drawing."""

import hashlib
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from cachetools import TTLCache
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import get_language

from core.database import execute

SHARED_SECONDS = 0.4  # For this long after a look at the data, nobody looks again.
_LIFE_SECONDS = 300
_cache_lock = threading.Lock()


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


def shared(
    variant: Hashable, look: Callable[[], Hashable], draw: Callable[[], str], *, fresh: bool
) -> Drawing:
    """What `look` returns changes with the data. `variant` holds all else that `draw` uses."""
    key = variant, get_language(), timezone.get_current_timezone_name()
    with _cache_lock:
        cached = _cache.setdefault(key, _Cached())
    # A page that only asks for news takes the last drawing rather than wait for the next.
    if cached.lock.acquire(blocking=fresh or not cached.drawing.version):
        try:
            if fresh or monotonic() >= cached.good_until:
                _redraw(cached, look, draw)
        finally:
            cached.lock.release()
    return cached.drawing


def news(request: HttpRequest, latest: Drawing) -> HttpResponse:
    unchanged = request.GET.get("seen") == latest.version
    return HttpResponse(status=204) if unchanged else HttpResponse(latest.html)


def forget() -> None:
    with _cache_lock:
        _cache.clear()


def _redraw(cached: _Cached, look: Callable[[], Hashable], draw: Callable[[], str]) -> None:
    began = monotonic()
    [(change,)] = execute("SELECT MAX(id) FROM tags_change")  # Tags, segments, operators' actions.
    if (source := (look(), change)) != cached.source:
        html = draw()
        version = hashlib.blake2b(html.encode(), digest_size=8).hexdigest()
        seen = format_html('<input type="hidden" id="seen" name="seen" value="{}">', version)
        cached.drawing, cached.source = Drawing(version, seen + html), source
    # A board that is slow to draw is drawn less often, rather than all the time.
    cached.good_until = monotonic() + max(SHARED_SECONDS, monotonic() - began)
