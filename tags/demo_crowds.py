"""The demo's users: their hidden traits, and what they did on each day since the app opened."""

from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, WORD, Bits, Integers
from tags.store.drafts import Draft

Flags = NDArray[np.bool_]
Floats = NDArray[np.floating]
Octets = NDArray[np.uint8]

DAYS = 180  # Days are numbered from 0 here, and the last is today.
_RHYTHM = (-0.15, -0.25, -0.2, -0.1, 0.15, 0.5, 0.4)  # Added log odds, from Monday on.
_CAMPAIGNS = {52: 0.9, 118: 1.3, 161: 0.6}  # On these days sign-ups jump, then fade.
_PRICES = np.array([199, 499, 999, 1999, 4999])


class Crowd(NamedTuple):
    """One chunk's users, and the hidden traits from which everything about them is drawn."""

    positions: Integers
    keenness: Floats
    wealth: Floats
    youth: Floats
    random: np.random.Generator

    @classmethod
    def drawn(cls, number: int, users: int) -> "Crowd":
        random = np.random.default_rng(number)
        positions = np.arange(max(number * SPAN, 1), min((number + 1) * SPAN, users + 1))
        keenness, wealth, youth = random.standard_normal((3, len(positions)), np.float32)
        return cls(positions, keenness, wealth, youth, random)

    def some(self, log_odds: Floats | float) -> Flags:
        return self.random.random(len(self.positions), np.float32) < _chance(log_odds)

    def dice(self) -> Octets:
        """A throw for each user, to compare with `_odds`. Bytes are much faster than floats."""
        size = len(self.positions)
        return self.random.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]

    def where(self, flags: Flags) -> Bitmap:
        start = int(self.positions[0])
        padded = np.zeros(SPAN, np.bool_)
        padded[start % SPAN :][: len(flags)] = flags
        bits = Bits(np.packbits(padded, bitorder="little").view(WORD))
        return Bitmap({start >> SHIFT: bits.fastest()})


class Past(NamedTuple):
    joined: Octets
    last_seen: Octets
    cents: Integers


def live(draft: Draft, crowd: Crowd, today: date) -> Past:
    """Draft the crowd's logins, check-ins and purchases."""
    keen, size, opened = crowd.keenness, len(crowd.positions), today.toordinal() - DAYS + 1
    weekdays = (opened + np.arange(DAYS) - 1) % 7
    joined = _sign_ups(crowd, weekdays)
    stay = np.exp(3.3 + 1.2 * keen + 1.4 * crowd.random.standard_normal(size, np.float32))
    gone = np.minimum(joined + stay + 1, DAYS).astype(np.uint8)
    visits = [_odds(-0.7 + 0.9 * keen + lift) for lift in _RHYTHM]
    starts, keeps = _odds(-1.2 + 0.6 * keen + 0.3 * crowd.youth), _odds(0.2 + 1.3 * keen)
    buys = _odds(-3 + 0.9 * crowd.wealth) * crowd.some(-0.3 + 0.5 * keen + crowd.wealth)

    last_seen, purchases = np.zeros((2, size), np.uint8)
    checkin = np.zeros(size, np.bool_)
    for day, weekday in enumerate(weekdays.tolist()):
        here, habit = (joined <= day) & (gone > day), crowd.dice()
        kept = here & checkin & (habit < keeps)  # A streak is itself a reason to come back.
        login = kept | (joined == day) | (here & (crowd.dice() < visits[weekday]))
        checkin = kept | (login & ~checkin & (habit < starts))
        purchase = login & (crowd.dice() < buys)
        np.maximum(last_seen, login.view(np.uint8) * np.uint8(day), out=last_seen)
        purchases += purchase
        for name, flags in {"login": login, "checkin": checkin, "purchase": purchase}.items():
            draft.happened(name, opened + day, crowd.where(flags))

    usual = np.clip(1.2 + 0.8 * crowd.wealth, 0, len(_PRICES) - 1).astype(np.int64)
    first_price = crowd.random.choice(_PRICES[:3], size)
    cents = np.where(purchases, first_price + (purchases.astype(np.int64) - 1) * _PRICES[usual], 0)
    return Past(joined, last_seen, cents)


def _sign_ups(crowd: Crowd, weekdays: Integers) -> Octets:
    day = np.arange(DAYS)
    weights = (1 + day / DAYS) * (1 + 0.4 * np.array(_RHYTHM)[weekdays])
    for start, lift in _CAMPAIGNS.items():
        weights[start:] *= 1 + lift * np.exp(-day[: DAYS - start] / 3)
    counts = crowd.random.multinomial(len(crowd.positions), weights / weights.sum())
    return crowd.random.permutation(np.repeat(day.astype(np.uint8), counts))


def _chance(log_odds: Floats | float) -> Floats:
    return 1 / (1 + np.exp(-np.asarray(log_odds, np.float32)))


def _odds(log_odds: Floats) -> Octets:
    """Chances in 256."""
    return (255 * _chance(log_odds)).astype(np.uint8)
