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

from leaderboard.ledger import mark
from leaderboard.ranking.base import Changed, Entry, Listing, Original
from tags.engines.redis_connection import RedisConnection, Unavailable

KEY_LIFE_SECONDS = 24 * 3600
STANDINGS_PER_LOAD = 2500  # Redis serves nobody else meanwhile.
LOADS_PER_READ = 4  # A large room is filled over several reads, none of which waits long.
_TIME_DIGITS = 15


class RedisRanking:
    def __init__(self, connection: RedisConnection, sql: Listing, original: Original) -> None:
        self._connection, self._sql, self._original = connection, sql, original

    def page(self, offset: int, limit: int) -> list[Entry]:
        members = self._ask("page", offset, offset + limit - 1)
        if members is None:
            return self._sql.page(offset, limit)
        user_ids = [member[_TIME_DIGITS:].decode() for member in members]
        found = self._sql.find(user_ids)
        return [found[user_id] for user_id in user_ids]

    def rank(self, entry: Entry) -> int | None:
        if not self._sql.shows(entry):
            return None
        above = self._ask("rank", _digits(entry.entered_at) + entry.user_id)
        return self._sql.rank(entry) if above is None else above + 1

    def fill(self) -> bool:
        """As far as one read does. Whether the copy is then whole."""
        return self._ask("page", 0, 0) is not None

    def _ask(self, action: str, *arguments: Any) -> Any:
        """None unless Redis has, or can soon be given, the very revision that is being read."""
        original = self._original
        with suppress(Unavailable), self._connection.using() as client:
            for loads_left in reversed(range(LOADS_PER_READ + 1)):
                answered, reply = self._run(client, action, original.view.value, *arguments)
                if answered:
                    return reply
                if not loads_left or (reached := int(reply)) > original.revision:
                    break
                if not (changed := original.changed_after(reached, STANDINGS_PER_LOAD)):
                    break
                self._load(client, reached, *changed)
        return None

    def _load(self, client: Redis, reached: int, changed: list[Changed], to: int) -> None:
        standings = [
            (user, state, str(-given), _digits(entered), str(mark(user, given, entered, state)))
            for user, given, entered, state in changed
        ]
        self._run(client, "load", reached, to, json.dumps(standings, ensure_ascii=False))

    def _run(self, client: Redis, *arguments: Any) -> list[Any]:
        original = self._original
        known = [original.revision, original.checksum, KEY_LIFE_SECONDS]
        return _script(client)(keys_of(self._connection, original.hash_tag), [*known, *arguments])


def keys_of(connection: RedisConnection, hash_tag: str) -> list[str]:
    base = f"{connection.prefix}:{{{hash_tag}}}"  # The hash tag keeps a board on one node.
    return [f"{base}:{name}" for name in ("state", "viewers", "all", "online")]


def forget(connection: RedisConnection, hash_tag: str) -> None:
    """Keys that cannot be removed now expire."""
    with suppress(Unavailable), connection.using() as client:
        client.unlink(*keys_of(connection, hash_tag))


def _digits(at: int) -> str:
    return f"{at:0{_TIME_DIGITS}d}"


@cache
def _script(client: Redis) -> Script:
    return client.register_script(Path(__file__).with_name("board.lua").read_text("utf-8"))
