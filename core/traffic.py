"""What each web process has served, and has waiting.

Any process may be asked for all of them, so each leaves its figures in a file every few seconds.
prometheus-client's own way maps a file into memory, which kills the process on a full disk.
"""

import json
import os
import socket
import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings

BOUNDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10)  # Of the buckets of seconds.
_EVERY_SECONDS = 5
_GONE_AFTER_SECONDS = 30

_lock = threading.Lock()
_answers: Counter[tuple[str, int]] = Counter()
_buckets: Counter[tuple[str, int]] = Counter()
_seconds: dict[str, float] = {}
_backlogs: list[Callable[[], Mapping[str, int]]] = []


def record(kind: str, status: int, seconds: float) -> None:
    with _lock:
        _answers[kind, status] += 1
        _buckets[kind, bisect_left(BOUNDS, seconds)] += 1
        _seconds[kind] = _seconds.get(kind, 0) + seconds


def begin(backlog: Callable[[], Mapping[str, int]]) -> None:
    """In a web process. `backlog` gives how many requests of each kind wait for a thread."""
    _backlogs.append(backlog)
    threading.Thread(target=_publish, name="traffic", daemon=True).start()


def by_process() -> dict[str, dict[str, Any]]:
    found = {}
    for path in _folder().glob("*.json"):
        with suppress(OSError, ValueError):
            if time.time() - path.stat().st_mtime < _GONE_AFTER_SECONDS:
                found[path.stem] = json.loads(path.read_text())
            else:
                path.unlink()
    return found | {_name(): _publish_now()} if _backlogs else found


def _publish() -> None:
    while True:
        time.sleep(_EVERY_SECONDS)
        _publish_now()


def _publish_now() -> dict[str, Any]:
    """Also at each scrape, or a later one through another process would see a counter fall."""
    with _lock:
        figures = {
            "answers": [(*key, count) for key, count in _answers.items()],
            "buckets": {k: [_buckets[k, n] for n in range(len(BOUNDS) + 1)] for k in _seconds},
            "seconds": dict(_seconds),
            "backlog": {kind: n for backlog in _backlogs for kind, n in backlog().items()},
        }
    with suppress(OSError):
        _folder().mkdir(exist_ok=True)
        (partial := _folder() / f"{_name()}.{threading.get_ident()}").write_text(
            json.dumps(figures)
        )
        partial.replace(_folder() / f"{_name()}.json")
    return figures


def _folder() -> Path:
    return settings.DATA_DIR / "traffic"


def _name() -> str:
    return f"{socket.gethostname()}-{os.getpid()}"
