from functools import cache

from django.conf import settings

from tags.engines.base import Engine
from tags.engines.embedded import EmbeddedEngine


def current_engine() -> Engine:
    return engine_for(settings.REDIS_URL)


@cache
def engine_for(redis_url: str) -> Engine:
    if not redis_url:
        return EmbeddedEngine()
    # Imported here, because loading redis-py would slow the start of every command.
    from tags.engines.redis import RedisEngine
    from tags.engines.redis_connection import connection_to

    return RedisEngine(connection_to(redis_url))
