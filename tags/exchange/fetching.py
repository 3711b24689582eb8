"""Reading strings from Redis, with commands that change nothing and are each brief."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _
from redis.exceptions import RedisError

from config.database import batches
from config.errors import Refusal, quoted
from tags.bitmaps import strings
from tags.bitmaps.bitmap import Bitmap
from tags.exchange.servers import Client

_KEYS_AT_ONCE = 500
_PIECES_AT_ONCE = 64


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
            pipeline.getrange(key, 0, strings.CHUNK_BYTES - 1)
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
    size = strings.CHUNK_BYTES
    chunks = {0: strings.from_string(value.start)}
    for starts in batches(range(size, value.length, size), _PIECES_AT_ONCE):
        pipeline = client.pipeline(transaction=False)
        for start in starts:
            pipeline.getrange(value.key, start, start + size - 1)
        for start, piece in zip(starts, pipeline.execute(), strict=True):
            if len(piece) < min(size, value.length - start):
                raise Refusal(
                    _("The key %s was removed or shortened while it was read. Try again.")
                    % quoted(shown(value.key))
                )
            chunks[start // size] = strings.from_string(piece)
    return Bitmap(chunks)


def shown(key: bytes) -> str:
    return key.decode(errors="backslashreplace")
