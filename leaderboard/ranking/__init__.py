"""Putting a room's viewers in order: by Redis when it is set up, and by SQL otherwise."""

from collections.abc import Iterable

from django.conf import settings

from leaderboard.models import Room
from leaderboard.ranking.base import Ranking, View
from leaderboard.ranking.filtered import FilteredRanking
from leaderboard.ranking.sql import SqlRanking
from tags import audiences
from tags.query.tree import Query


def ranking_of(room: Room, view: View, query: Query | None = None) -> Ranking:
    if query is not None:
        return FilteredRanking(room, view, audiences.members(query))
    if not settings.REDIS_URL:
        return SqlRanking(room, view)
    # Imported here, because loading redis-py would slow the start of every command.
    from leaderboard.ranking.redis import RedisRanking
    from tags.engines.link import link_to

    return RedisRanking(link_to(settings.REDIS_URL), room, view)


def forget(rooms: Iterable[Room]) -> None:
    """Drop what Redis holds of these rooms."""
    if settings.REDIS_URL:
        from leaderboard.ranking import redis
        from tags.engines.link import link_to

        for room in rooms:
            redis.forget(link_to(settings.REDIS_URL), room)
