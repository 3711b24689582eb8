"""The range of a number or date attribute, and exactly how many users lie in each part of it."""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from django.core.cache import cache

from config.database import reading
from tags import audiences, values
from tags.bitmaps import planes
from tags.bitmaps.planes import UNIT
from tags.models import Holds, Target
from tags.query import tree
from tags.query.printer import to_text
from tags.query.program import ALL_USERS, Source
from tags.query.ranges import EPOCH
from tags.store import blobs, chunks

MOST_BARS = 24
_ROUND = [factor * 10**power for power in range(30) for factor in (1, 2, 5)]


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
    """None if nobody has a value. It is cached by the data's digests, so it is never stale."""
    with reading():
        parts = sorted(chunks.parts_of(attribute.pk) | {0})
        manifest = chunks.manifest([ALL_USERS, *(Source(attribute.pk, part) for part in parts)])
        digests = [[ref and bytes(ref.digest) for ref in refs] for refs in manifest.values()]
        state = repr((attribute.name, attribute.holds, parts, digests))
        key = f"histogram-{hashlib.sha256(state.encode()).hexdigest()}"
        return cache.get_or_set(key, lambda: _measure(attribute, parts, manifest), 24 * 3600)


def _measure(attribute: Target, parts: list[int], manifest: chunks.Manifest) -> Histogram | None:
    if not (extremes := list(_extremes(parts, manifest))):
        return None
    least, greatest = min(extremes), max(extremes)
    grain = _grain(parts)
    if attribute.holds == Holds.DATE:
        edges = _date_edges(least, greatest)
    else:
        edges = list(_round_edges(least, greatest, grain))
    ends = [
        (values.shown(attribute.holds, low), values.shown(attribute.holds, beyond - grain))
        for low, beyond in itertools.pairwise(edges)
    ]
    queries = [_between(attribute.name, *pair) for pair in ends]
    counted = zip(ends, queries, audiences.count_each(queries).counts, strict=True)
    return Histogram(
        values.shown(attribute.holds, least),
        values.shown(attribute.holds, greatest),
        [Bar(*pair, to_text(query), users) for pair, query, users in counted],
    )


def _extremes(parts: list[int], manifest: chunks.Manifest) -> Iterator[int]:
    for refs in manifest.values():
        everyone, *held = blobs.load(refs)
        if users := everyone & held[0]:
            by_part = dict(zip(parts, held, strict=True))
            yield planes.extreme(by_part, users, greatest=False)
            yield planes.extreme(by_part, users, greatest=True)


def _grain(parts: list[int]) -> int:
    """One in the last decimal place that any value uses."""
    places = [(part - planes.FIRST_PLANE) // 4 for part in parts if part >= planes.FIRST_PLANE]
    return 10 ** min([*places, planes.DECIMALS])


def _round_edges(least: int, greatest: int, grain: int = 1) -> range:
    step = next(s for s in _ROUND if s >= grain and greatest // s - least // s < MOST_BARS)
    return range(least // step * step, greatest + step + 1, step)


def _date_edges(least: int, greatest: int) -> list[int]:
    """Days, weeks, months, quarters or years: the finest that fit."""
    first, last = (date.fromordinal(EPOCH + value // UNIT) for value in (least, greatest))
    beyond_all = values.of_date(date.max) + UNIT
    for days in (1, 7):
        start = least - first.weekday() % days * UNIT
        edges = range(start, greatest + days * UNIT + 1, days * UNIT)
        if len(edges) <= MOST_BARS + 1:
            return [min(edge, beyond_all) for edge in edges]
    low, high = (day.year * 12 + day.month - 1 for day in (first, last))
    steps = [1, 3, 6, *(12 * years for years in _ROUND)]
    step = next(s for s in steps if high // s - low // s < MOST_BARS)
    months = (divmod(max(n, 12), 12) for n in range(low // step * step, high + step + 1, step))
    return [
        values.of_date(date(year, month + 1, 1)) if year <= date.max.year else beyond_all
        for year, month in months
    ]


def _between(name: str, low: str, high: str) -> tree.Condition:
    if low == high:
        return tree.HasValue(name, (low,))
    return tree.InRange(name, tree.Test(tree.Comparison.BETWEEN, (low, high)))
