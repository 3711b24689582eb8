"""Ranking only those of a board who are in an audience. It may read the whole board."""

from collections.abc import Generator
from contextlib import closing
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from leaderboard.ranking.base import Entry, Listing
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Integers
from tags.store import ids

LOOK_UP_SHARE = 20  # Looking a user up costs about as much as passing over this many.


class FilteredRanking:
    def __init__(self, listing: Listing, audience: Bitmap) -> None:
        self._listing, self._audience = listing, audience

    def page(self, offset: int, limit: int) -> list[Entry]:
        with closing(self.positions()) as positions:
            wanted = np.fromiter(islice(positions, offset, offset + limit), np.int64)
        user_ids = ids.ids_at(wanted)
        found = self._listing.find(user_ids)
        return [found[user_id] for user_id in user_ids]

    def rank(self, entry: Entry) -> int | None:
        [matches] = held_by(self._audience, np.array([entry.position]))
        if not (matches and self._listing.shows(entry)):
            return None
        with closing(self.positions()) as positions:
            return next(rank for rank, at in enumerate(positions, 1) if at == entry.position)

    def positions(self) -> Generator[int, None, None]:
        """In board order."""
        if len(self._audience) * LOOK_UP_SHARE < self._listing.size:
            found = self._listing.find(ids.ids_at(self._audience.positions())).values()
            shown = list(filter(self._listing.shows, found))
            shown.sort(key=lambda entry: (-entry.contribution, entry.entered_at, entry.user_id))
            yield from (entry.position for entry in shown)
            return
        with closing(self._listing.positions()) as scan:
            for positions in scan:
                yield from positions[held_by(self._audience, positions)].tolist()

    def entries(self) -> Generator[list[Entry], None, None]:
        with closing(self._listing.entries()) as scan:
            for some in scan:
                positions = np.array([entry.position for entry in some], np.int64)
                yield list(compress(some, held_by(self._audience, positions)))


def held_by(audience: Bitmap, positions: Integers) -> NDArray[np.bool_]:
    """For each position, whether it is in the audience."""
    numbers, held = positions >> SHIFT, np.zeros(len(positions), np.bool_)
    for number in audience.chunks.keys() & set(np.unique(numbers).tolist()):
        here = numbers == number
        held[here] = audience.chunk(number).holds(positions[here] & (SPAN - 1))
    return held
