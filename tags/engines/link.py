"""The connection to Redis, which may be down at any time."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property

import redis
from django.conf import settings

from tags.models import Installation

logger = logging.getLogger(__name__)
_RETRY_SECONDS = 3


class Unavailable(Exception):
    """Redis failed or refused. Answer some other way."""


class Link:
    def __init__(self, client: redis.Redis) -> None:
        self.client = client
        self.failures = 0
        self._down_until = 0.0

    @cached_property
    def prefix(self) -> str:
        return f"bitsift:{Installation.get().key}"

    @contextmanager
    def using(self) -> Iterator[redis.Redis]:
        """Raises Unavailable on any failure, and for a few seconds after without trying."""
        if time.monotonic() < self._down_until:
            raise Unavailable
        try:
            yield self.client
        except redis.RedisError as error:
            if not self._down_until:
                logger.warning("Redis is not answering, so Bitsift works without it: %s", error)
            self.failures += 1
            self._down_until = time.monotonic() + _RETRY_SECONDS
            raise Unavailable from error
        self._down_until = 0.0

    def is_up(self) -> bool:
        try:
            with self.using() as client:
                return bool(client.ping())
        except Unavailable:
            return False


def current_link() -> Link | None:
    """None unless REDIS_URL is set."""
    return link_to(settings.REDIS_URL) if settings.REDIS_URL else None


@cache
def link_to(url: str) -> Link:
    return Link(redis.Redis.from_url(url, socket_connect_timeout=1, socket_timeout=3))
