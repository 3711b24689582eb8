"""Generated users of an imaginary streaming app, with tags that go together as real ones do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from config.accounts.roles import Actor
from tags import segments
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Integers
from tags.models import Tag
from tags.store.drafts import Draft

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]

TAGS = {
    "vip": ("Value", "Among the biggest spenders"),
    "paid": ("Value", "Has paid at least once"),
    "gift card": ("Value", "Has redeemed a gift card"),
    "new": ("Lifecycle", "Joined in the last month"),
    "active": ("Lifecycle", "Uses the app regularly"),
    "churned": ("Lifecycle", "Has stopped coming"),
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
SEGMENTS = {
    "Reachable": (
        '(newsletter OR "push enabled") AND NOT ("opted out" OR banned)',
        "May be sent messages",
    ),
    "Monthly VIPs": ('vip AND plan = Monthly AND NOT "opted out"', "Worth offering a yearly plan"),
    "Win back": ('paid AND churned AND segment("Reachable")', "Paid once, then left"),
    "Ready to upgrade": ("active AND plan = Free AND (gaming OR music)", "Keen, but not paying"),
}
COUNTRIES = {
    "China": 30, "United States": 22, "India": 13, "Brazil": 9, "Germany": 7,
    "Japan": 6, "France": 5, "United Kingdom": 5, "Canada": 3,
}  # fmt: skip


class Crowd(NamedTuple):
    """Some users, and the hidden traits from which everything about them is drawn."""

    positions: Integers
    keenness: Floats
    wealth: Floats
    youth: Floats
    seniority: Floats  # From 1 for the first user to 0 for the latest.
    random: np.random.Generator

    def some(self, log_odds: Floats | float) -> Flags:
        return self.random.logistic(size=len(self.positions)) < log_odds

    def where(self, flags: Flags) -> Bitmap:
        return Bitmap.of(self.positions[flags])


def crowds(users: int) -> Iterator[Crowd]:
    """Users 1 to `users`, a chunk at a time, and the same ones on every call."""
    for start in range(0, users + 1, SPAN):
        random = np.random.default_rng(start)
        positions = np.arange(max(start, 1), min(start + SPAN, users + 1))
        keenness, wealth, youth = random.standard_normal((3, len(positions)))
        yield Crowd(positions, keenness, wealth, youth, 1 - positions / users, random)


def describe(draft: Draft, crowd: Crowd) -> None:
    some, keen, wealth, youth = crowd.some, crowd.keenness, crowd.wealth, crowd.youth
    new = crowd.seniority < 0.07
    churned = ~new & some(-1.9 - 1.3 * keen + crowd.seniority)
    paid = some(-1.7 + keen + 1.1 * wealth - new)
    opted_out = some(-2.9 - 0.6 * keen + churned)
    flags = {
        "vip": paid & some(-3 + 1.6 * wealth + 0.7 * keen),
        "paid": paid,
        "gift card": some(-3.6 + 1.5 * paid + 0.4 * youth),
        "new": new,
        "active": ~churned & some(0.1 + 1.6 * keen + new),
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

    subscribed, yearly = paid & ~churned & some(1.2), some(-1.3 + 0.6 * wealth + crowd.seniority)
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


def furnish(actor: Actor) -> None:
    """Add what staff would have written: groups, descriptions and segments."""
    for name, (group, description) in TAGS.items():
        Tag.objects.filter(key=name).update(group=group, description=description)
    for name, (query, description) in SEGMENTS.items():
        segments.save(actor, name, query, description)
