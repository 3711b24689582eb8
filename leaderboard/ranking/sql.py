"""Ranking by an index. The top is read at once; a rank costs a count of those above it."""

from collections.abc import Generator
from contextlib import closing

from django.db import connection

from config.database import Row, execute
from leaderboard.models import ONLINE, UNLISTED, Room
from leaderboard.ranking.base import COLUMNS, Entry, View

# Spelled as in the partial indexes, or the planner would not use them.
_STATES = {View.ONLINE: f"state = {ONLINE}", View.ALL: f"state > {UNLISTED}"}
_ORDER = "ORDER BY contribution DESC, entered_at, user_id"
_LARGEST_FETCH = 20_000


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
