"""Reading strings from Redis, with commands that change nothing and are each brief."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import redis
from django.utils.translation import gettext as _
from redis.exceptions import RedisClusterException, RedisError

from core import redis_urls
from core.database import batches
from core.errors import Refusal, quoted
from tags.bitmaps import codecs
from tags.bitmaps.bitmap import Bitmap
from tags.engines.redis_connection import cluster_at, is_cluster_node

Client = redis.Redis | redis.RedisCluster
_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 120}
_KEYS_AT_ONCE, _PIECES_AT_ONCE = 500, 64


@contextmanager
def connected(url: str) -> Iterator[tuple[Client, str]]:
    """A client, and its address without the password. A failure in the block is a refusal."""
    if not (address := redis_urls.address(url)):
        cause = _(
            "That is not a Redis URL. Write redis://HOST:PORT/DB or"
            " redis://USER:PASSWORD@HOST:PORT/DB, with the password's punctuation percent-encoded."
        )
        raise Refusal(cause)
    try:
        with client_for(url) as client:
            yield client, address
    except (RedisError, RedisClusterException) as error:
        cause = _("Redis at %(address)s cannot be used: %(reason)s. Check --redis and the server.")
        raise Refusal(cause % {"address": address, "reason": redis_urls.reason(error)}) from None


def client_for(url: str) -> Client:
    server = redis.Redis.from_url(url, **_TIMEOUTS)
    if not is_cluster_node(server):
        return server
    server.close()
    try:
        return cluster_at(url, **_TIMEOUTS)
    except (RedisError, RedisClusterException) as error:
        cause = _(
            "This Redis is a Cluster, and its nodes cannot be listed: %s. The account needs"
            " CLUSTER SLOTS and COMMAND, and every slot needs a node."
        )
        raise Refusal(cause % redis_urls.reason(error)) from None


class Value(NamedTuple):
    key: bytes
    type: str  # "none" for a key that has gone.
    length: int = 0
    start: bytes = b""  # Up to one chunk of it.


def keys_like(client: Client, glob: str) -> list[bytes]:
    return sorted(set(client.scan_iter(match=glob, count=2000)))  # SCAN may repeat a key.


def values(client: Client, keys: Sequence[bytes]) -> Iterator[Value]:
    for some in batches(keys, _KEYS_AT_ONCE):
        pipeline = client.pipeline(transaction=False)
        for key in some:
            pipeline.strlen(key)
            pipeline.getrange(key, 0, codecs.CHUNK_BYTES - 1)
            pipeline.type(key)
        answers = pipeline.execute(raise_on_error=False)
        for key, (length, start, kind) in zip(some, batches(answers, 3), strict=True):
            if isinstance(kind, bytes) and kind != b"string":
                yield Value(key, kind.decode())
                continue
            for answer in (kind, length, start):
                if isinstance(answer, RedisError):
                    raise answer
            yield Value(key, "string", length, start)


def bitmap(client: Client, value: Value) -> Bitmap:
    """Fetches the rest of a string."""
    size = codecs.CHUNK_BYTES
    chunks = {0: codecs.from_string(value.start)}
    for starts in batches(range(size, value.length, size), _PIECES_AT_ONCE):
        pipeline = client.pipeline(transaction=False)
        for start in starts:
            pipeline.getrange(value.key, start, start + size - 1)
        for start, piece in zip(starts, pipeline.execute(), strict=True):
            if len(piece) < min(size, value.length - start):
                cause = _("The key %s was removed or shortened while it was read. Try again.")
                raise Refusal(cause % quoted(shown(value.key)))
            chunks[start // size] = codecs.from_string(piece)
    return Bitmap(chunks)


def shown(key: bytes) -> str:
    return key.decode(errors="backslashreplace")
