"""Turning each user's days into each day's users."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from django.utils.translation import gettext as _

from config.errors import Refusal
from tags.bitmaps.bitmap import Bitmap
from tags.imports.identity import Locate
from tags.store.drafts import Draft


class Calendars:
    """Strings in which bit 0 is the first day of a year or a month."""

    def __init__(self) -> None:
        self._users: dict[range, list[str]] = defaultdict(list)
        self._octets: dict[range, bytearray] = defaultdict(bytearray)

    def add(self, user: str, days: range, string: bytes) -> None:
        width = _width(days)
        octets = string.rstrip(b"\0").ljust(width, b"\0")
        if len(octets) > width or octets[-1] & (0xFF >> (len(days) - 8 * (width - 1))):
            raise past_the_end(days)
        self._users[days].append(user)
        self._octets[days] += octets

    def write(self, draft: Draft, event: str, locate: Locate) -> None:
        for days, users in self._users.items():
            positions = locate(users)
            draft.name_users(Bitmap.of(positions))
            for day, present in self._columns(days):
                if present.any():
                    draft.happened(event, day, Bitmap.of(positions[present]))

    def _columns(self, days: range) -> Iterator[tuple[int, np.ndarray]]:
        table = np.frombuffer(self._octets[days], np.uint8).reshape(-1, _width(days))
        for bit, day in enumerate(days):
            yield day, table[:, bit // 8] & (0x80 >> bit % 8) != 0


def past_the_end(days: range) -> Refusal:
    return Refusal(_("It runs past bit %s, which is its last day.") % (len(days) - 1))


def _width(days: range) -> int:
    return (len(days) + 7) // 8
