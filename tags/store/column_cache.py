"""Texts and occurrences as conditions read them, by the digests of what they were read from.

It is apart from the cache of bitmaps, so that a search pushes none of those out.
"""

import threading
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from cachetools import LRUCache
from django.conf import settings

_held: LRUCache[Hashable, Any] = LRUCache(settings.BITSIFT_CACHE_BYTES, lambda each: each.nbytes)
_lock = threading.Lock()


def has_all(keys: Iterable[Hashable]) -> bool:
    return all(map(_held.__contains__, keys))


def found(keys: Iterable[Hashable]) -> list[Any]:
    """With None for each that is not there."""
    with _lock:
        return list(map(_held.get, keys))


def put(made: Mapping[Any, Any]) -> None:
    with _lock:
        _held.update({key: each for key, each in made.items() if each.nbytes <= _held.maxsize})
