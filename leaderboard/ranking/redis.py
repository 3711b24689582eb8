"""Ranking by sorted sets. Readers bring them up to date, so no write ever waits for Redis.

The score is minus the contribution and the entry time leads the member, so ascending order is
board order. While Redis is down, or still being filled, SQL answers.
"""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from redis import Redis
from redis.commands.core import Script

from core.database import execute
from leaderboard.ledger import mark
from leaderboard.models import Room
from leaderboard.ranking.base import Entry, View, entries_of
from leaderboard.ranking.sql import SqlRanking
from tags.engines.redis_connection import RedisConnection, Unavailable

KEY_LIFE_SECONDS = 24 * 3600
STANDINGS_PER_LOAD = 2500  # Redis serves nobody else meanwhile.
LOADS_PER_READ = 4  # A large room is filled over several reads, none of which waits long.
_TIME_DIGITS = 15


class RedisRanking:
    def __init__(self, connection: RedisConnection, room: Room, view: View) -> None:
        self._connection, self._room, self._view = connection, room, view
        self._sql = SqlRanking(room, view)

    def page(self, offset: int, limit: int) -> list[Entry]:
        members = self._ask("page", self._view.value, offset, offset + limit - 1)
        if members is None:
            return self._sql.page(offset, limit)
        user_ids = [member[_TIME_DIGITS:].decode() for member in members]
        found = entries_of(self._room, user_ids)
        return [found[user_id] for user_id in user_ids]

    def rank(self, entry: Entry) -> int | None:
        if not self._view.shows(entry.state):
            return None
        above = self._ask("rank", self._view.value, _digits(entry.entered_at) + entry.user_id)
        return self._sql.rank(entry) if above is None else above + 1

    def _ask(self, *question: Any) -> Any:
        """None unless Redis has, or can soon be given, the very revision that is being read."""
        with suppress(Unavailable), self._connection.using() as client:
            for loads_left in reversed(range(LOADS_PER_READ + 1)):
                answered, reply = self._run(client, *question)
                if answered:
                    return reply
                if not loads_left or int(reply) > self._room.revision:
                    break
                self._load(client, int(reply))
        return None

    def _load(self, client: Redis, reached: int) -> None:
        rows = execute(
            "SELECT user_id, contribution, entered_at, state, revision FROM leaderboard_standing"
            " WHERE room_id = %s AND revision > %s ORDER BY revision LIMIT %s",
            [self._room.pk, reached, STANDINGS_PER_LOAD],
        )
        standings = [
            (user, state, str(-given), _digits(entered), str(mark(user, given, entered, state)))
            for user, given, entered, state, _revision in rows
        ]
        to = rows[-1][-1] if len(rows) == STANDINGS_PER_LOAD else self._room.revision
        self._run(client, "load", reached, to, json.dumps(standings, ensure_ascii=False))

    def _run(self, client: Redis, *arguments: Any) -> list[Any]:
        room = self._room
        known = [room.revision, room.checksum, KEY_LIFE_SECONDS]
        return _script(client)(keys_of(self._connection, room), [*known, *arguments])


def keys_of(connection: RedisConnection, room: Room) -> list[str]:
    base = f"{connection.prefix}:{{room:{room.pk}}}"  # The hash tag keeps a room on one node.
    return [f"{base}:{name}" for name in ("state", "viewers", "all", "online")]


def forget(connection: RedisConnection, room: Room) -> None:
    """Keys that cannot be removed now expire."""
    with suppress(Unavailable), connection.using() as client:
        client.unlink(*keys_of(connection, room))


def _digits(at: int) -> str:
    return f"{at:0{_TIME_DIGITS}d}"


@cache
def _script(client: Redis) -> Script:
    return client.register_script(Path(__file__).with_name("board.lua").read_text("utf-8"))
