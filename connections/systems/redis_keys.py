"""An application's Redis, in which an audience is a key for it to GETBIT."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils.translation import gettext as _
from redis.exceptions import RedisClusterException, RedisError

from connections import publish, redis_source
from connections.systems import addresses
from connections.systems.base import System
from core import redis_urls
from core.errors import Refusal


class RedisKeys(System):
    errors = (RedisError, RedisClusterException, OSError)

    def check(self) -> None:
        if not redis_urls.address(self.secrets.url):
            raise Refusal(_("Write redis://USER:PASSWORD@HOST:PORT/DB, with or without the user."))

    def test(self) -> None:
        with self._client() as client:
            client.ping()

    def publish(self, file: Path, key: str) -> None:
        with self._client() as client:
            publish.check_key(client, key)
            with self.failing(in_doubt=True):
                client.set(key, file.read_bytes())

    @contextmanager
    def _client(self) -> Iterator[redis_source.Client]:
        addresses.check(self.host)
        with self.failing(), redis_source.client_for(self.secrets.url) as client:
            yield client
