"""The orders and carts of the demo's shop: when, of what, through what and for how much."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tags.bitmaps import periods, rows
from tags.bitmaps.bits import SHIFT, Integers
from tags.bitmaps.planes import Numbers
from tags.imports.integer_ids import IntegerIds
from tags.models import Kind
from tags.store import days
from tags.store.drafts import Declared, Draft

Floats = NDArray[np.floating]

# The old favour the first, and the young the last. Each has its prices' ratio to the usual.
CATEGORIES = {"kitchen": 1.1, "books": 0.5, "shoes": 1.8, "music": 0.4, "games": 0.7}
CHANNELS = {"live": 0.42, "feed": 0.28, "search": 0.2, "push": 0.1}
_PROPERTIES = {"amount": "number", "category": "text", "channel": "text"}
_EVENTS = ("purchase", "cart")
_BY_HOUR = np.array([3, 2, 1, 1, 1, 1, 2, 3, 4, 4, 4, 5, 7, 6, 5, 5, 5, 6, 7, 9, 12, 13, 10, 6])
_AGAIN, _THROUGH_CART = 0.07, 0.75  # Shares of the orders.


class Visits(NamedTuple):
    """A row for each day on which someone did something."""

    who: Integers  # Their place in the crowd.
    day: Integers  # Its ordinal.

    @classmethod
    def daily(cls, users: list[Integers], opened: int) -> "Visits":
        counts = [len(each) for each in users]
        return cls(np.concatenate(users), np.arange(opened, opened + len(users)).repeat(counts))


class _Baskets(NamedTuple):
    who: Integers
    day: Integers
    time: Floats  # As a share of the day.
    cents: Integers
    category: Integers
    channel: Integers


class Shop(NamedTuple):
    """For a crowd with these positions and traits."""

    positions: Integers
    wealth: Floats
    youth: Floats
    random: np.random.Generator

    def add_to(self, draft: Draft, buying: Visits, browsing: Visits) -> Integers:
        """Those who only browse leave a cart. Returns the cents that each user spent."""
        times = self.random.geometric(1 - _AGAIN, len(buying.who))
        orders = self._baskets(Visits(buying.who.repeat(times), buying.day.repeat(times)))
        minutes = np.exp(self.random.normal(2.5, 1.4, len(orders.who)))
        filled = orders._replace(time=np.maximum(orders.time - minutes / 1440, orders.time / 9))
        used = self.random.random(len(orders.who)) < _THROUGH_CART
        pairs = zip(filled, self._baskets(browsing), strict=True)
        carts = _Baskets._make(np.concatenate([paid[used], left]) for paid, left in pairs)
        for name, baskets in zip(_EVENTS, (orders, carts), strict=True):
            self._draft(draft, name, baskets)
        return np.bincount(orders.who, orders.cents, len(self.positions)).astype(np.int64)

    def _baskets(self, visits: Visits) -> _Baskets:
        random, size = self.random, len(visits.who)
        taste = random.normal(2.5 + 0.8 * self.youth[visits.who], 1.3)
        category = taste.clip(0, len(CATEGORIES) - 1).astype(np.int64)
        usual = np.exp(random.normal(1.05 + 0.7 * self.wealth[visits.who], 0.45))
        price = usual * np.array(list(CATEGORIES.values()))[category]
        hours = random.choice(len(_BY_HOUR), size, p=_BY_HOUR / _BY_HOUR.sum()) + random.random(
            size
        )
        channel = random.choice(len(CHANNELS), size, p=list(CHANNELS.values()))
        return _Baskets(*visits, hours / 24, 100 * price.astype(np.int64) + 99, category, channel)

    def _draft(self, draft: Draft, name: str, baskets: _Baskets) -> None:
        if not len(baskets.who):
            return
        values = {
            "amount": rows.decimals(Numbers.scaled(baskets.cents, 2)),
            "category": pa.array(list(CATEGORIES)).take(baskets.category),
            "channel": pa.array(list(CHANNELS)).take(baskets.channel),
        }
        at = _moments(baskets, periods.milliseconds(draft.began))
        table = rows.new_table(at, np.ones(len(at), np.bool_), properties=values)
        draft.occurred(name, self.positions[baskets.who], baskets.day, table)
        declared = {key: Declared(key, holds) for key, holds in _PROPERTIES.items()}
        draft.assignment(Kind.EVENT, name).properties = declared


def _moments(baskets: _Baskets, now: int) -> Integers:
    """Whole seconds. Today's are squeezed into as much of it as has passed."""
    first, zone = int(baskets.day.min()), days.zone()
    edges = np.array([periods.midnight(day, zone) for day in range(first, baskets.day.max() + 2)])
    seconds = np.diff(np.minimum(edges, now)) // 1000
    day = baskets.day - first
    return edges[day] + 1000 * (baskets.time * seconds[day]).astype(np.int64)


def relocate(draft: Draft, ids: IntegerIds) -> None:
    """As `ids.relocate`, which moves sets and no rows."""
    moved = draft.named - ids.locator(draft.named)(draft.named)
    taken = [
        (each.name, part - periods.ROWS, blocks & moved)
        for each in draft.assignments.values()
        for part, blocks in each.parts.items()
        if moved and isinstance(part, int) and periods.layer_of(part) == periods.ROWS
    ]
    for name, day, _blocks in taken:
        parts = draft.assignment(Kind.EVENT, name).parts
        parts[periods.ROWS + day] = parts[periods.ROWS + day].without(moved)
    ids.relocate(draft)
    for name, day, blocks in taken:
        for number, block in blocks.chunks.items():
            table = rows.table_of(block)
            users = rows.numbers(table, rows.USER).astype(np.int64) + (number << SHIFT)
            draft.occurred(name, ids.positions(users), np.full(len(users), day), table)
