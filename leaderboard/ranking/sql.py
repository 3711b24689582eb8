"""Ranking by an index, of all viewers or of those in an audience.

The top is read at once. A rank costs a count of those above it.
"""

from collections.abc import Generator
from contextlib import closing
from itertools import islice

import numpy as np
from django.db import connection
from numpy.typing import NDArray

from core.database import Row, execute
from leaderboard.models import ONLINE, UNLISTED, Room
from leaderboard.ranking.base import COLUMNS, Entry, View, entries_of
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Integers
from tags.store import ids

# Spelled as in the partial indexes, or the planner would not use them.
_STATES = {View.ONLINE: f"state = {ONLINE}", View.ALL: f"state > {UNLISTED}"}
_ORDER = "ORDER BY contribution DESC, entered_at, user_id"
_LARGEST_FETCH = 20_000
LOOK_UP_SHARE = 20  # Looking a user up costs about as much as passing over this many.


class SqlRanking:
    def __init__(self, room: Room, view: View) -> None:
        self.room, self.view = room, view
        self._rows = f"FROM leaderboard_standing WHERE room_id = {room.pk:d} AND {_STATES[view]}"

    def page(self, offset: int, limit: int) -> list[Entry]:
        sql = f"SELECT {COLUMNS} {self._rows} {_ORDER} LIMIT %s OFFSET %s"
        return [Entry(*row) for row in execute(sql, [limit, offset])]

    def rank(self, entry: Entry) -> int | None:
        if not self.view.shows(entry.state):
            return None
        count = f"SELECT COUNT(*) {self._rows} AND contribution"
        [(above,)] = execute(
            f"SELECT ({count} > %s) + ({count} = %s AND (entered_at, user_id) < (%s, %s))",
            [entry.contribution, entry.contribution, entry.entered_at, entry.user_id],
        )
        return above + 1

    def positions(self) -> Generator[int, None, None]:
        """In board order."""
        with closing(self.scan("position")) as scan:
            yield from (at for rows in scan for (at,) in rows)

    def scan(self, columns: str) -> Generator[list[Row], None, None]:
        """The whole view in order, in batches that grow. Close it if it is not read to its end."""
        with connection.chunked_cursor() as cursor:
            cursor.execute(f"SELECT {columns} {self._rows} {_ORDER}")
            size = 500
            while rows := cursor.fetchmany(size):
                yield rows
                size = min(4 * size, _LARGEST_FETCH)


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
        if len(self._audience) * LOOK_UP_SHARE < self._view.size(self._room):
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
