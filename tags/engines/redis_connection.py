"""The connection to Redis, a server or a Cluster, any part of which may be down at any time."""

import hashlib
import logging
import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

import redis
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _
from redis.backoff import NoBackoff
from redis.exceptions import (
    AskError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    ResponseError,
    TryAgainError,
)
from redis.retry import Retry

from core import redis_urls
from core.database import batches
from tags.engines.redis_pipeline import Command, Pipeline
from tags.models import Installation

logger = logging.getLogger(__name__)
RETRY_SECONDS = 3
_HUNG_RETRIES = 5  # Times as long for a server that hangs, since each try waits for it.
_TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 3}
_FAILURES = (redis.RedisError, RedisClusterException)
# It writes and computes as a query does. BITOP deletes a key whose result is empty.
_PROBE = b'redis.call("SET", KEYS[1], "") redis.call("BITOP", "OR", KEYS[1], KEYS[1]) return 1'
_PROBE_SHA = hashlib.sha1(_PROBE, usedforsecurity=False).hexdigest()
_PROBE_TAGS = 1000  # Enough to meet every node of a Cluster.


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


class Fault(NamedTuple):
    state: Promise
    reason: str  # As Redis or its client put it.


def fault_of(error: Exception) -> Fault:
    reason = redis_urls.reason(error)
    return Fault(_state(error, reason), reason)


def _state(error: Exception, reason: str) -> Promise:
    if isinstance(error, redis.AuthenticationError):
        return _("Password refused")
    if not isinstance(error, ResponseError):
        return _("Not answering")
    if isinstance(error, OutOfMemoryError):
        return _("Out of memory")
    if isinstance(error, ReadOnlyError) or reason.startswith(("MISCONF", "NOREPLICAS")):
        return _("Read-only")
    if re.search(r"['`](script|evalsha)\b|scripting|engine", reason, re.IGNORECASE):
        return _("Without scripting")
    return _("Refusing commands")


class Unavailable(Exception):
    """Redis failed or refused. Answer some other way."""


class Request(NamedTuple):
    """Commands for the node that has the keys with this hash tag."""

    hash_tag: str
    commands: list[Command]


class RedisConnection:
    def __init__(self, url: str) -> None:
        self.url, self.failures = url, 0
        self.has_diff = False  # BITOP DIFF came with Redis 8.2. Known once `client` is.
        self._down_until: dict[str, float] = {}  # By node, and by "" for the whole.
        self._last_fault = fault_of(redis.ConnectionError())

    def drop(self, hash_tags: Collection[str]) -> bool:
        """Delete every key with one of these hash tags. False if Redis did not answer."""
        wanted = {tag.encode() for tag in hash_tags}
        try:
            with self.using() as client:
                keys = client.scan_iter(f"{self.prefix}:{{*}}:*", count=5000)
                for batch in batches((k for k in keys if re.split(b"[{}]", k)[1] in wanted), 1000):
                    client.unlink(*batch)
        except Unavailable:
            return False
        return True

    @cached_property
    def prefix(self) -> str:
        return f"bitsift:{Installation.get().key}"

    @cached_property
    def client(self) -> Any:
        """Use it inside `using`, since finding out what is there can fail."""
        server = redis.Redis.from_url(self.url, **_TIMEOUTS)
        with suppress(ResponseError):
            version = str(server.info("server")["redis_version"])
            self.has_diff = tuple(map(int, version.split(".")[:2])) >= (8, 2)
        if is_cluster_node(server):
            server.close()
            once = Retry(NoBackoff(), 1)  # Falling back is quicker than waiting.
            return cluster_at(self.url, require_full_coverage=False, retry=once, **_TIMEOUTS)
        return server

    @property
    def is_cluster(self) -> bool:
        return isinstance(self.client, redis.RedisCluster)

    @contextmanager
    def using(self) -> Iterator[Any]:
        """Raises Unavailable on any failure, and for a few seconds after without trying."""
        if self._is_down(""):
            raise Unavailable
        try:
            yield self.client
        except _FAILURES as error:
            self._failed("", error)
            raise Unavailable from error
        self._down_until.pop("", None)

    def fault(self) -> Fault | None:
        """Why some node cannot do a query's work now. A PING would pass on one that is full."""
        with suppress(Unavailable):
            if all(self.exchange((b"SCRIPT", b"LOAD", _PROBE), self._probes())):
                return None
        return self._last_fault

    def _probes(self) -> Iterator[Request]:
        nodes = len(self.client.get_primaries()) if self.is_cluster else 1
        met: set[str] = set()
        for tag in map(str, range(_PROBE_TAGS)):
            if (name := self._server_for(tag)[0]) not in met:
                met.add(name)
                yield Request(tag, [(b"EVALSHA", _PROBE_SHA, 1, f"{self.prefix}:{{{tag}}}:probe")])
            if len(met) == nodes:
                return

    def exchange(self, first: Command, requests: Iterable[Request]) -> list[Any]:
        """Each request's last reply, or None where its node failed or no longer has its keys.

        Every node is sent `first` and all its requests before any reply is awaited, so all work at
        once. redis-py's own Cluster pipeline would resend, and wait for a lost node each time.
        """
        with self.using() as client:
            pipelines: dict[str, Pipeline] = {}
            places = []
            try:
                for request in requests:
                    name, server = self._server_for(request.hash_tag)
                    if name not in pipelines:
                        pipelines[name] = Pipeline(None if self._is_down(name) else server, first)
                    places.append((pipelines[name], pipelines[name].add(request.commands)))
                for pipeline in pipelines.values():
                    pipeline.send()
                for pipeline in pipelines.values():
                    pipeline.receive()
            finally:
                for pipeline in pipelines.values():
                    pipeline.end()
            errors = {
                name: pipeline.error for name, pipeline in pipelines.items() if pipeline.error
            }
            if errors and not self.is_cluster:
                raise errors[""]
            for name, error in errors.items():
                if not isinstance(error, AskError | TryAgainError):  # These only mean resharding.
                    self._failed(name, error)
            for name, pipeline in pipelines.items():
                if pipeline.replies and not pipeline.error:
                    self._down_until.pop(name, None)
            if errors:
                client.nodes_manager.initialize(last_failed_node_name=next(iter(errors)))
        return [pipeline.replies.get(place) for pipeline, place in places]

    def _server_for(self, hash_tag: str) -> tuple[str, redis.Redis]:
        if not self.is_cluster:
            return "", self.client
        node = self.client.get_node_from_key(hash_tag)
        return node.name, self.client.get_redis_connection(node)

    def _is_down(self, name: str) -> bool:
        """When its time is up, one caller tries it again while the others carry on without."""
        if (until := self._down_until.get(name)) is None:
            return False
        if time.monotonic() < until:
            return True
        self._down_until[name] = time.monotonic() + RETRY_SECONDS
        return False

    def _failed(self, name: str, error: Exception) -> None:
        self._last_fault = fault = fault_of(error)
        if name not in self._down_until:
            logger.warning("Redis cannot be used, so Bitsift works without it: %s", fault.reason)
        self.failures += 1
        if "syntax error" in str(error):  # An older version has taken its place.
            self.has_diff = False
        retries = _HUNG_RETRIES if isinstance(error, redis.TimeoutError) else 1
        self._down_until[name] = time.monotonic() + retries * RETRY_SECONDS


@cache
def connection_to(url: str) -> RedisConnection:
    return RedisConnection(url)
