"""Telling a node of a Redis Cluster from a server that stands alone."""

from typing import Any

import redis
from redis.exceptions import RedisClusterException, ResponseError


def is_cluster_node(server: redis.Redis) -> bool:
    """By the server's own word, never by a guess: one that will not say raises its error."""
    try:
        return bool(server.info("cluster").get("cluster_enabled"))
    except ResponseError:  # An account may be denied INFO, but never HELLO.
        hello: Any = server.execute_command("HELLO")
    fields = hello if isinstance(hello, dict) else dict(zip(hello[::2], hello[1::2], strict=True))
    return fields[b"mode"] == b"cluster"


def cluster_at(url: str, **options: Any) -> redis.RedisCluster:
    """Raises a node's own error, which redis-py rewords as "Cluster mode is not enabled"."""
    try:
        return redis.RedisCluster.from_url(url, **options)
    except RedisClusterException as error:
        cause: BaseException | None = error
        while isinstance(cause, RedisClusterException):
            cause = cause.__cause__ or cause.__context__
        raise (cause if isinstance(cause, redis.RedisError) else error) from None
