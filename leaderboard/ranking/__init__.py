"""Putting a board in order: by Redis when it is set up, and by SQL otherwise.

redis-py is imported late, because loading it would slow the start of every command.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.conf import settings

from leaderboard.ranking.base import Listing, Original, Ranking

if TYPE_CHECKING:
    from leaderboard.ranking.redis import RedisRanking


def ranking_of(listing: Listing, original: Original) -> Ranking:
    return in_redis(listing, original) if settings.REDIS_URL else listing


def in_redis(listing: Listing, original: Original) -> "RedisRanking":
    from leaderboard.ranking.redis import RedisRanking
    from tags.engines.redis_connection import connection_to

    return RedisRanking(connection_to(settings.REDIS_URL), listing, original)


def forget(hash_tags: Iterable[str]) -> None:
    """Drop what Redis holds of these boards."""
    if settings.REDIS_URL:
        from leaderboard.ranking import redis
        from tags.engines.redis_connection import connection_to

        for hash_tag in hash_tags:
            redis.forget(connection_to(settings.REDIS_URL), hash_tag)
