"""One round trip to one Redis server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.exceptions import ResponseError

_REQUESTS_PER_WRITE = 8  # Redis starts on these while the next are being spelled out.

Command = tuple[bytes | str | int, ...]


class Pipeline:
    """Commands to one server and their replies. It notes a failure instead of raising it."""

    def __init__(self, server: redis.Redis | None, first: Command) -> None:
        self.error: Exception | None = None
        self.replies: dict[int, Any] = {}
        self._waiting, self._count, self._requests = [first], 1, 0
        self._connection: Any = None
        if server:
            self._pool = server.connection_pool
            with self._noting():
                self._connection = self._pool.get_connection()

    def add(self, commands: list[Command]) -> int:
        """Returns the place of the last one's reply."""
        self._waiting += commands
        self._count += len(commands)
        self._requests += 1
        if self._requests % _REQUESTS_PER_WRITE == 0:
            self.send()
        return self._count - 1

    def send(self) -> None:
        waiting, self._waiting = self._waiting, []
        if self._connection and waiting:
            with self._noting():
                self._connection.send_packed_command(self._connection.pack_commands(waiting))

    def receive(self) -> None:
        if not self._connection:
            return
        with self._noting():
            for place in range(self._count):
                try:
                    self.replies[place] = self._connection.read_response()
                except ResponseError as refusal:
                    self.error = self.error or refusal
            self._pool.release(self._connection)
            self._connection = None

    def end(self) -> None:
        """A connection with replies still to come must never be used again."""
        if self._connection:
            self._connection.disconnect()
            self._pool.release(self._connection)
            self._connection = None

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            self.error = error
            self.end()
