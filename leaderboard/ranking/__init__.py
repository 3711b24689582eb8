"""Putting a room's viewers in order: by Redis when it is set up, and by SQL otherwise."""

from collections.abc import Iterable

from django.conf import settings

from leaderboard.models import Room
from leaderboard.ranking.base import Ranking, View
from leaderboard.ranking.sql import FilteredRanking, SqlRanking
from tags.query.tree import Query
from tags.segments import audiences


def ranking_of(room: Room, view: View, query: Query | None = None) -> Ranking:
    if query is not None:
        return FilteredRanking(room, view, audiences.members(query))
    if not settings.REDIS_URL:
        return SqlRanking(room, view)
    # Imported here, because loading redis-py would slow the start of every command.
    from leaderboard.ranking.redis import RedisRanking
    from tags.engines.redis_connection import connection_to

    return RedisRanking(connection_to(settings.REDIS_URL), room, view)


def forget(rooms: Iterable[Room]) -> None:
    """Drop what Redis holds of these rooms."""
    if settings.REDIS_URL:  # Imported late, as above.
        from leaderboard.ranking import redis
        from tags.engines.redis_connection import connection_to

        for room in rooms:
            redis.forget(connection_to(settings.REDIS_URL), room)
