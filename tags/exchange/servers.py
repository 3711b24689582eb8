"""Reaching an application's own Redis. Its URL may hold a password, so no message repeats it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import redis
from django.utils.translation import gettext as _
from redis.exceptions import RedisClusterException, RedisError

from config import redis_urls
from config.errors import Refusal
from tags.engines.topology import cluster_at, is_cluster_node

Client = redis.Redis | redis.RedisCluster
_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 120}


class Server(NamedTuple):
    client: Client
    address: str  # Fit to be shown and recorded.


@contextmanager
def connected(url: str) -> Iterator[Server]:
    """A failure of Redis in the block is a refusal."""
    if not (address := redis_urls.address(url)):
        raise Refusal(
            _(
                "That is not a Redis URL. Write redis://HOST:PORT/DB or"
                " redis://USER:PASSWORD@HOST:PORT/DB, with the password's punctuation"
                " percent-encoded."
            )
        )
    try:
        with _client(url) as client:
            yield Server(client, address)
    except (RedisError, RedisClusterException) as error:
        raise Refusal(
            _("Redis at %(address)s cannot be used: %(reason)s. Check --redis and the server.")
            % {"address": address, "reason": redis_urls.reason(error)}
        ) from None


def _client(url: str) -> Client:
    server = redis.Redis.from_url(url, **_TIMEOUTS)
    if not is_cluster_node(server):
        return server
    server.close()
    try:
        return cluster_at(url, **_TIMEOUTS)
    except (RedisError, RedisClusterException) as error:
        raise Refusal(
            _(
                "This Redis is a Cluster, and its nodes cannot be listed: %s. The account needs"
                " CLUSTER SLOTS and COMMAND, and every slot needs a node."
            )
            % redis_urls.reason(error)
        ) from None
