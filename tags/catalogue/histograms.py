"""The range of an ordered attribute, and exactly how many users lie in each part of it."""

import hashlib
import itertools
from dataclasses import dataclass

from django.core.cache import cache

from core.database import reading
from tags.attribute_types.base import OrderedType
from tags.bitmaps import planes
from tags.models import Target
from tags.query import tree
from tags.query.printer import to_text
from tags.query.program import ALL_USERS, Source
from tags.segments import audiences
from tags.store import blobs, chunks


@dataclass(frozen=True)
class Bar:
    """Both ends are included."""

    low: str
    high: str
    query: str
    users: int


@dataclass(frozen=True)
class Histogram:
    least: str
    greatest: str
    bars: list[Bar]

    @property
    def tallest(self) -> int:
        return max(bar.users for bar in self.bars)


def of(attribute: Target) -> Histogram | None:
    """None without an order or any value. It is cached by the data's digests, so is never stale."""
    if not isinstance(ordered := attribute.type, OrderedType):
        return None
    with reading():
        parts = sorted(chunks.parts_of(attribute.pk) | {0})
        manifest = chunks.manifest([ALL_USERS, *(Source(attribute.pk, part) for part in parts)])
        digests = [[ref and bytes(ref.digest) for ref in refs] for refs in manifest.values()]
        state = repr((attribute.name, attribute.holds, parts, digests))
        key = f"histogram-{hashlib.sha256(state.encode()).hexdigest()}"
        return cache.get_or_set(
            key, lambda: _measure(attribute.name, ordered, parts, manifest), 24 * 3600
        )


def _measure(
    name: str, ordered: OrderedType, parts: list[int], manifest: chunks.Manifest
) -> Histogram | None:
    extremes: list[int] = []
    for refs in manifest.values():
        everyone, *held = blobs.load(refs)
        if users := everyone & held[0]:
            by_part = dict(zip(parts, held, strict=True))
            extremes += (planes.extreme(by_part, users, greatest=end) for end in (False, True))
    if not extremes:
        return None
    least, greatest = min(extremes), max(extremes)
    places = [(part - planes.FIRST_PLANE) // 4 for part in parts if part >= planes.FIRST_PLANE]
    grain = 10 ** min([*places, planes.DECIMALS])  # One in the last decimal place that is used.
    edges = itertools.pairwise(ordered.bar_edges(least, greatest, grain))
    ends = [(ordered.show(low), ordered.show(beyond - grain)) for low, beyond in edges]
    queries = [_between(name, *pair) for pair in ends]
    counted = zip(ends, queries, audiences.count_each(queries).counts, strict=True)
    bars = [Bar(*pair, to_text(query), users) for pair, query, users in counted]
    return Histogram(ordered.show(least), ordered.show(greatest), bars)


def _between(name: str, low: str, high: str) -> tree.Condition:
    if low == high:
        return tree.HasValue(name, (low,))
    return tree.InRange(name, tree.Test(tree.Comparison.BETWEEN, (low, high)))
