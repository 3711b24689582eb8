"""Ranking a room by an index. The top is read at once. A rank costs a count of those above it."""

from collections.abc import Generator, Iterable
from contextlib import closing

import numpy as np

from core.database import execute, execute_in
from leaderboard.models import ONLINE, UNLISTED, Room
from leaderboard.ranking.base import Changed, Entry, Original, View, in_batches
from tags.bitmaps.bits import Integers

# Spelled as in the partial indexes, or the planner would not use them.
_STATES = {View.ONLINE: f"state = {ONLINE}", View.ALL: f"state > {UNLISTED}"}
_ORDER = "ORDER BY contribution DESC, entered_at, user_id"
_COLUMNS = ", ".join(Entry._fields)


class SqlRanking:
    def __init__(self, room: Room, view: View) -> None:
        self._room, self._view, self.size = room, view, view.size(room)
        self._table = f"FROM leaderboard_standing WHERE room_id = {room.pk:d}"
        self._rows = f"{self._table} AND {_STATES[view]}"

    def page(self, offset: int, limit: int) -> list[Entry]:
        sql = f"SELECT {_COLUMNS} {self._rows} {_ORDER} LIMIT %s OFFSET %s"
        return [Entry(*row) for row in execute(sql, [limit, offset])]

    def rank(self, entry: Entry) -> int | None:
        if not self.shows(entry):
            return None
        count = f"SELECT COUNT(*) {self._rows} AND contribution"
        [(above,)] = execute(
            f"SELECT ({count} > %s) + ({count} = %s AND (entered_at, user_id) < (%s, %s))",
            [entry.contribution, entry.contribution, entry.entered_at, entry.user_id],
        )
        return above + 1

    def find(self, user_ids: Iterable[str]) -> dict[str, Entry]:
        sql = f"SELECT {_COLUMNS} {self._table} AND user_id IN ({{}})"
        return {row[1]: Entry(*row) for row in execute_in(sql, user_ids)}

    def shows(self, entry: Entry) -> bool:
        return self._view.shows(entry.state)

    def positions(self) -> Generator[Integers, None, None]:
        with closing(in_batches(f"SELECT position {self._rows} {_ORDER}")) as scan:
            yield from (np.fromiter((at for (at,) in rows), np.int64) for rows in scan)

    def entries(self) -> Generator[list[Entry], None, None]:
        with closing(in_batches(f"SELECT {_COLUMNS} {self._rows} {_ORDER}")) as scan:
            yield from (list(map(Entry._make, rows)) for rows in scan)

    def original(self) -> Original:
        room = self._room
        return Original(room.hash_tag, self._view, room.revision, room.checksum, self._changed)

    def _changed(self, revision: int, most: int) -> tuple[list[Changed], int]:
        rows = execute(
            f"SELECT user_id, contribution, entered_at, state, revision {self._table}"
            " AND revision > %s ORDER BY revision LIMIT %s",
            [revision, most],
        )
        return [row[:-1] for row in rows], rows[-1][-1] if len(
            rows
        ) == most else self._room.revision
