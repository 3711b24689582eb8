"""Telling a node of a Redis Cluster from a server that stands alone."""

from typing import Any

import redis
from redis.exceptions import ResponseError


def is_cluster_node(server: redis.Redis) -> bool:
    """By the server's own word, never by a guess: one that will not say raises its error."""
    try:
        return bool(server.info("cluster").get("cluster_enabled"))
    except ResponseError:  # An account may be denied INFO, but never HELLO.
        hello: Any = server.execute_command("HELLO")
    fields = hello if isinstance(hello, dict) else dict(zip(hello[::2], hello[1::2], strict=True))
    return fields[b"mode"] == b"cluster"
