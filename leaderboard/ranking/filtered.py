"""Ranking only those viewers who are in an audience."""

from collections.abc import Generator
from contextlib import closing
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from leaderboard.models import Room
from leaderboard.ranking.base import Entry, View, entries_of
from leaderboard.ranking.sql import SqlRanking
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Integers
from tags.store import ids

_LOOK_UP_SHARE = 20  # Looking a user up costs about as much as passing over this many.


class FilteredRanking:
    def __init__(self, room: Room, view: View, audience: Bitmap) -> None:
        self._room, self._view, self._audience = room, view, audience

    def page(self, offset: int, limit: int) -> list[Entry]:
        with closing(self.positions()) as positions:
            wanted = np.fromiter(islice(positions, offset, offset + limit), np.int64)
        user_ids = ids.ids_at(wanted)
        found = entries_of(self._room, user_ids)
        return [found[user_id] for user_id in user_ids]

    def rank(self, entry: Entry) -> int | None:
        [matches] = held_by(self._audience, np.array([entry.position]))
        if not (matches and self._view.shows(entry.state)):
            return None
        with closing(self.positions()) as positions:
            return next(rank for rank, at in enumerate(positions, 1) if at == entry.position)

    def positions(self) -> Generator[int, None, None]:
        """In board order."""
        if len(self._audience) * _LOOK_UP_SHARE < self._view.size(self._room):
            found = entries_of(self._room, ids.ids_at(self._audience.positions())).values()
            shown = [entry for entry in found if self._view.shows(entry.state)]
            shown.sort(key=lambda entry: (-entry.contribution, entry.entered_at, entry.user_id))
            yield from (entry.position for entry in shown)
            return
        with closing(SqlRanking(self._room, self._view).scan("position")) as scan:
            for rows in scan:
                positions = np.fromiter((at for (at,) in rows), np.int64)
                yield from positions[held_by(self._audience, positions)].tolist()


def held_by(audience: Bitmap, positions: Integers) -> NDArray[np.bool_]:
    """For each position, whether it is in the audience."""
    numbers, held = positions >> SHIFT, np.zeros(len(positions), np.bool_)
    for number in audience.chunks.keys() & set(np.unique(numbers).tolist()):
        here = numbers == number
        held[here] = audience.chunk(number).holds(positions[here] & (SPAN - 1))
    return held
