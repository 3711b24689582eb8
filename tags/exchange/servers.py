"""Reaching an application's own Redis. Its URL may hold a password, so no message repeats it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import redis
from django.utils.translation import gettext as _
from redis.exceptions import (
    ClusterCrossSlotError,
    MovedError,
    NoPermissionError,
    RedisClusterException,
    RedisError,
)

from config.errors import Refusal

Client = redis.Redis | redis.RedisCluster
_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 120}


class Server(NamedTuple):
    client: Client
    address: str  # Fit to be shown and recorded.


@contextmanager
def connected(url: str, key: str) -> Iterator[Server]:
    """For work on keys that start with `key`. A failure of Redis in the block is a refusal."""
    address = _address(url)
    try:
        with _client(url, key) as client:
            yield Server(client, address)
    except (RedisError, RedisClusterException) as error:
        # A server without HELLO quotes that command's arguments, the password among them.
        reason = str(error).partition(", with args")[0].rstrip(".")
        raise Refusal(
            _("Redis at %(address)s cannot be used: %(reason)s. Check --redis and the server.")
            % {"address": address, "reason": reason}
        ) from None


def _client(url: str, key: str) -> Client:
    try:
        client = redis.Redis.from_url(url, **_TIMEOUTS)
        clustered = _is_cluster_node(client, key)
    except (TypeError, ValueError):  # An option after the "?" that the client does not take.
        raise _bad_url() from None
    if not clustered:
        return client
    client.close()
    return redis.RedisCluster.from_url(url, **_TIMEOUTS)


def _is_cluster_node(client: redis.Redis, key: str) -> bool:
    """Asks with a read of two slots, since an account that may only read is not allowed INFO."""
    try:
        client.exists(f"{key}a", f"{key}b")
    except (ClusterCrossSlotError, MovedError):
        return True
    except NoPermissionError:
        pass
    return False


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise _bad_url() from None
    # An unescaped "/", "?" or "#" in the password would make its start the host or the port.
    if "@" in parts.path + parts.fragment or ("@" in parts.query and "=" not in parts.query):
        raise _bad_url()
    if parts.scheme == "unix" and parts.path:
        return parts.path
    if parts.scheme in ("redis", "rediss") and host and re.fullmatch("/?|/[0-9]+", parts.path):
        return f"{host}:{port or 6379}{parts.path.rstrip('/')}"
    raise _bad_url()


def _bad_url() -> Refusal:
    return Refusal(
        _(
            "That is not a Redis URL. Write redis://HOST:PORT/DB or"
            " redis://USER:PASSWORD@HOST:PORT/DB, with the password's punctuation percent-encoded."
        )
    )
