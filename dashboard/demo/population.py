"""Generated users of an imaginary streaming app, whose data goes together as real data does."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from accounts.roles import Actor
from dashboard.demo import contacts, shop
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, WORD, Bits, Integers
from tags.bitmaps.planes import Numbers
from tags.imports.integer_ids import IntegerIds
from tags.models import Event, SegmentSize, Tag, UserTotal
from tags.query.ranges import EPOCH
from tags.segments import audiences, saved
from tags.store import days
from tags.store.catalogue import parse
from tags.store.drafts import Draft

Flags = NDArray[np.bool_]
Floats = NDArray[np.floating]
Octets = NDArray[np.uint8]

DAYS = 180  # Days are numbered from 0 here, and the last is today.
_RHYTHM = (-0.15, -0.25, -0.2, -0.1, 0.15, 0.5, 0.4)  # Added log odds, from Monday on.
_CAMPAIGNS = {52: 0.9, 118: 1.3, 161: 0.6}  # On these days sign-ups jump, then fade.
# Only the first chunks and the last are drawn. Those between repeat them and share their bytes,
# so that any number of users takes about the same memory and disk.
DRAWN_CHUNKS = 3
TAGS = {
    "vip": ("Value", "Among the biggest spenders"),
    "paid": ("Value", "Has paid at least once"),
    "gift card": ("Value", "Has redeemed a gift card"),
    "new": ("Lifecycle", "Joined in the last month"),
    "active": ("Lifecycle", "Logged in during the last week"),
    "churned": ("Lifecycle", "Has not logged in for a month"),
    "newsletter": ("Consent", "Subscribed to the newsletter"),
    "push enabled": ("Consent", "Accepts push messages"),
    "opted out": ("Consent", "Wants no marketing"),
    "gaming": ("Interests", ""),
    "music": ("Interests", ""),
    "sports": ("Interests", ""),
    "cooking": ("Interests", ""),
    "verified": ("Trust", "Confirmed a phone number"),
    "banned": ("Trust", "Broke the rules"),
}
EVENTS = {
    "login": "Opened the app",
    "checkin": "Collected the daily reward",
    "cart": "Put something in the cart",
    "purchase": "Paid for something",
}
SEGMENTS = {
    "Reachable": (
        '(newsletter OR "push enabled") AND NOT ("opted out" OR banned)',
        "May be sent messages",
    ),
    "Monthly VIPs": ('vip AND plan = Monthly AND NOT "opted out"', "Worth offering a yearly plan"),
    "Win back": ('paid AND churned AND segment("Reachable")', "Paid once, then left"),
    "Ready to upgrade": ("active AND plan = Free AND (gaming OR music)", "Keen, but not paying"),
    "Big spenders gone quiet": (
        "spend > 100 AND NOT did(login, last 14 days)",
        "Spent over 100, and away for two weeks",
    ),
    "Seven days running": ("streak(checkin, last 30 days) >= 7", "Earned the weekly reward"),
    "Young newcomers": (
        "age BETWEEN 18 AND 24 AND signup > today-30 AND days(login, last 30 days) >= 3",
        "Joined this month, and keep coming",
    ),
}
PINNED = ("Reachable", "Monthly VIPs", "Ready to upgrade")
COUNTRIES = {
    "China": 30, "United States": 22, "India": 13, "Brazil": 9, "Germany": 7,
    "Japan": 6, "France": 5, "United Kingdom": 5, "Canada": 3,
}  # fmt: skip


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


def simulate_days(draft: Draft, crowd: Crowd, today: date) -> Past:
    """Draft the crowd's logins, check-ins, carts and purchases."""
    keen, size, opened = crowd.keenness, len(crowd.positions), today.toordinal() - DAYS + 1
    weekdays = (opened + np.arange(DAYS) - 1) % 7
    joined = _sign_ups(crowd, weekdays)
    stay = np.exp(3.3 + 1.2 * keen + 1.4 * crowd.random.standard_normal(size, np.float32))
    gone = np.minimum(joined + stay + 1, DAYS).astype(np.uint8)
    visits = [_odds(-0.7 + 0.9 * keen + lift) for lift in _RHYTHM]
    starts, keeps = _odds(-1.2 + 0.6 * keen + 0.3 * crowd.youth), _odds(0.2 + 1.3 * keen)
    buys = _odds(-3 + 0.9 * crowd.wealth) * crowd.some(-0.3 + 0.5 * keen + crowd.wealth)
    browses = _odds(-4.3 + 0.4 * crowd.wealth + 0.3 * crowd.youth)

    last_seen, checkin = np.zeros(size, np.uint8), np.zeros(size, np.bool_)
    buying, browsing = [], []
    for day, weekday in enumerate(weekdays.tolist()):
        here, habit = (joined <= day) & (gone > day), crowd.dice()
        kept = here & checkin & (habit < keeps)  # A streak is itself a reason to come back.
        login = kept | (joined == day) | (here & (crowd.dice() < visits[weekday]))
        checkin = kept | (login & ~checkin & (habit < starts))
        mood = crowd.dice()
        buying.append(np.flatnonzero(login & (mood < buys)))
        browsing.append(np.flatnonzero(login & (~mood < browses)))
        np.maximum(last_seen, login.view(np.uint8) * np.uint8(day), out=last_seen)
        for name, flags in {"login": login, "checkin": checkin}.items():
            draft.happened(name, opened + day, crowd.where(flags))

    cents = shop.Shop(crowd.positions, crowd.wealth, crowd.youth, crowd.random).add_to(
        draft, shop.Visits.daily(buying, opened), shop.Visits.daily(browsing, opened)
    )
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


def draft_of(users: int, today: date, progress: Callable[[float], None]) -> Draft:
    """Users 1 to `users`, the same ones on every call."""
    draft, last = Draft(), users // SPAN
    drawn = sorted({*range(min(DRAWN_CHUNKS, last)), last})
    for done, number in enumerate(drawn, 1):
        crowd = Crowd.drawn(number, users)
        past = simulate_days(draft, crowd, today)
        _draft_tags_and_choices(draft, crowd, past)
        _draft_numbers(draft, crowd, past, today)
        if number == 0:  # Repeated chunks would repeat addresses.
            contacts.add_to(draft, crowd.random)
        progress(done / len(drawn))
    # The first chunk lacks user 0, so it is no model for others.
    _repeat(draft, {n: 1 + n % (DRAWN_CHUNKS - 1) for n in range(DRAWN_CHUNKS, last)})
    shop.relocate(draft, IntegerIds.assigning(draft.began, keep_erased=False))
    return draft


def _repeat(draft: Draft, models: dict[int, int]) -> None:
    def spread(users: Bitmap) -> Bitmap:
        return Bitmap(users.chunks | {copy: users.chunk(model) for copy, model in models.items()})

    draft.named = spread(draft.named)
    for assignment in draft.assignments.values():
        assignment.users = spread(assignment.users)
        assignment.parts = {label: spread(users) for label, users in assignment.parts.items()}


def _draft_tags_and_choices(draft: Draft, crowd: Crowd, past: Past) -> None:
    some, keen, wealth, youth = crowd.some, crowd.keenness, crowd.wealth, crowd.youth
    new, churned, paid = past.joined >= DAYS - 30, past.last_seen < DAYS - 30, past.cents > 0
    opted_out = some(-2.9 - 0.6 * keen + churned)
    flags = {
        "vip": past.cents >= 150_00,
        "paid": paid,
        "gift card": some(-3.6 + 1.5 * paid + 0.4 * youth),
        "new": new,
        "active": past.last_seen >= DAYS - 7,
        "churned": churned,
        "newsletter": ~opted_out & some(-0.6 + 0.6 * keen - 0.5 * youth),
        "push enabled": some(0.2 + 0.8 * keen + 0.4 * youth - 1.5 * opted_out),
        "opted out": opted_out,
        "gaming": some(-0.9 + 1.1 * youth + 0.4 * keen),
        "music": some(-0.3 + 0.4 * youth),
        "sports": some(-1.3 + 0.3 * wealth),
        "cooking": some(-1.8 - 0.8 * youth),
        "verified": some(0.3 + 2.5 * paid + 0.5 * keen),
        "banned": some(-5.4 + 0.5 * youth - paid),
    }
    draft.name_users(Bitmap.of(crowd.positions))
    for name, chosen in flags.items():
        draft.tag(name, add=crowd.where(chosen))

    subscribed, yearly = paid & ~churned & some(1.2), some(-0.8 + 0.6 * wealth - new)
    plans = {"Free": ~subscribed, "Monthly": subscribed & ~yearly, "Yearly": subscribed & yearly}
    web, apple = some(-2 - 0.7 * youth), some(-0.5 + 0.9 * wealth)
    devices = {"iOS": ~web & apple, "Android": ~web & ~apple, "Web": web}
    drawn = crowd.random.choice(
        len(COUNTRIES), len(new), p=np.divide(list(COUNTRIES.values()), 100)
    )
    stated = some(3)
    countries = {name: stated & (drawn == index) for index, name in enumerate(COUNTRIES)}
    for name, values in {"plan": plans, "device": devices, "country": countries}.items():
        draft.choose(name, {value: crowd.where(chosen) for value, chosen in values.items()})


def _draft_numbers(draft: Draft, crowd: Crowd, past: Past, today: date) -> None:
    ages = np.minimum(16 + 14 * np.exp(-0.6 * crowd.youth), 85).astype(np.int64)
    months = np.datetime64(today, "M") - 12 * np.arange(ages.max() + 2)
    latest = months.astype("M8[D]").astype(np.int64) + today.day - 1  # To be born, for each age.
    births = crowd.random.integers(latest[ages + 1], latest[ages]) + 1
    aged = crowd.some(1.8)
    signups = past.joined.astype(np.int64) + (today.toordinal() - DAYS + 1 - EPOCH)
    for name, holds, known, integers, decimals in [
        ("age", "number", aged, ages, 0),
        ("birthday", "date", aged & crowd.some(0.5), births, 0),
        ("spend", "number", past.cents > 0, past.cents, 2),
        ("signup", "date", np.ones(len(signups), np.bool_), signups, 0),
    ]:
        numbers = Numbers.scaled(integers[known].astype(np.int64), decimals)
        draft.measure(name, holds, crowd.positions[known], numbers)


def furnish(actor: Actor) -> None:
    """Add what staff would have written: groups, descriptions and segments."""
    for name, (group, description) in TAGS.items():
        Tag.objects.filter(key=name).update(group=group, description=description)
    for name, description in EVENTS.items():
        Event.objects.filter(key=name).update(description=description)
    for name, (query, description) in SEGMENTS.items():
        saved.save(actor, name, query, description)
    for name in PINNED:
        saved.pin(saved.named(name), True)
    _invent_trends()


def _invent_trends() -> None:
    """A past day's size is that of today's members who had signed up by then."""
    past = [days.today() - timedelta(weeks=n) for n in range(1, 5)]
    for name in (None, *PINNED):
        members = f'segment("{name}")' if name else "ALL"
        sizes = audiences.count_each([parse(f"{members} AND signup <= {day}") for day in past])
        for day, size in zip(past, sizes.counts, strict=True):
            if name:
                SegmentSize.objects.create(segment=saved.named(name), day=day, size=size)
            else:
                UserTotal.objects.update_or_create(day=day, defaults={"size": size})
