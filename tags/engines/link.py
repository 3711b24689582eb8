"""The connection to Redis, a server or a Cluster, any part of which may be down at any time."""

import hashlib
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AskError, RedisClusterException, ResponseError, TryAgainError
from redis.retry import Retry

from tags.engines.faults import Fault, fault_of
from tags.engines.topology import cluster_at, is_cluster_node
from tags.engines.trips import Command, Trip
from tags.models import Installation

logger = logging.getLogger(__name__)
_RETRY_SECONDS = 3
_FROZEN_RETRIES = 5  # Times as long for a server that hangs, since each try waits for it.
_TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 3}
_FAILURES = (redis.RedisError, RedisClusterException)
# It writes and computes as a query does. BITOP deletes a key whose result is empty.
_PROBE = b'redis.call("SET", KEYS[1], "") redis.call("BITOP", "OR", KEYS[1], KEYS[1]) return 1'
_PROBE_SHA = hashlib.sha1(_PROBE, usedforsecurity=False).hexdigest()
_PROBE_TAGS = 1000  # Enough to meet every node of a Cluster.


class Unavailable(Exception):
    """Redis failed or refused. Answer some other way."""


class Errand(NamedTuple):
    hash_tag: str
    commands: list[Command]


class Link:
    def __init__(self, url: str) -> None:
        self.url, self.failures = url, 0
        self.has_diff = False  # BITOP DIFF came with Redis 8.2. Known once `client` is.
        self._down_until: dict[str, float] = {}  # By node, and by "" for the whole.
        self._last_fault = fault_of(redis.ConnectionError())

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

    def _probes(self) -> Iterator[Errand]:
        nodes = len(self.client.get_primaries()) if self.is_cluster else 1
        met: set[str] = set()
        for tag in map(str, range(_PROBE_TAGS)):
            if (name := self._server_for(tag)[0]) not in met:
                met.add(name)
                yield Errand(tag, [(b"EVALSHA", _PROBE_SHA, 1, f"{self.prefix}:{{{tag}}}:probe")])
            if len(met) == nodes:
                return

    def exchange(self, first: Command, errands: Iterable[Errand]) -> list[Any]:
        """Each errand's last reply, or None where its node failed or no longer has its keys.

        Every node is sent `first` and all its errands before any reply is awaited, so all work at
        once. redis-py's own Cluster pipeline would resend, and wait for a lost node each time.
        """
        with self.using() as client:
            trips: dict[str, Trip] = {}
            places = []
            try:
                for errand in errands:
                    name, server = self._server_for(errand.hash_tag)
                    if name not in trips:
                        trips[name] = Trip(None if self._is_down(name) else server, first)
                    places.append((trips[name], trips[name].add(errand.commands)))
                for trip in trips.values():
                    trip.send()
                for trip in trips.values():
                    trip.receive()
            finally:
                for trip in trips.values():
                    trip.end()
            errors = {name: trip.error for name, trip in trips.items() if trip.error}
            if errors and not self.is_cluster:
                raise errors[""]
            for name, error in errors.items():
                if not isinstance(error, AskError | TryAgainError):  # These only mean resharding.
                    self._failed(name, error)
            for name, trip in trips.items():
                if trip.replies and not trip.error:
                    self._down_until.pop(name, None)
            if errors:
                client.nodes_manager.initialize(last_failed_node_name=next(iter(errors)))
        return [trip.replies.get(place) for trip, place in places]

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
        self._down_until[name] = time.monotonic() + _RETRY_SECONDS
        return False

    def _failed(self, name: str, error: Exception) -> None:
        self._last_fault = fault = fault_of(error)
        if name not in self._down_until:
            logger.warning("Redis cannot be used, so Bitsift works without it: %s", fault.reason)
        self.failures += 1
        if "syntax error" in str(error):  # An older version has taken its place.
            self.has_diff = False
        retries = _FROZEN_RETRIES if isinstance(error, redis.TimeoutError) else 1
        self._down_until[name] = time.monotonic() + retries * _RETRY_SECONDS


@cache
def link_to(url: str) -> Link:
    return Link(url)
