"""`a AND b AND NOT c` over 100 million users, through the API, against one Redis key per tag."""

from collections.abc import Iterator

import numpy as np
import redis

from benchmarks import harness
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Bits
from tests.programs import redis_server
from tests.site import Site

USERS = 100_000_000
DENSITIES = {"a": 0.5, "b": 0.3, "c": 0.1}
EMBEDDED, REDIS, PLAIN = "API, embedded engine", "API, Redis engine", "one key per tag in Redis"


def run() -> None:
    with redis_server() as url, harness.installation() as site:
        harness.inside(site, _seed, url)
        plain = redis.Redis.from_url(url)
        print(f"  Redis {plain.info('server')['redis_version']}")
        on_redis = Site(site.folder, BITSIFT_TIME_ZONE="UTC", REDIS_URL=url)
        with site.serving(), on_redis.serving():
            embedded_api, redis_api = harness.Client(site), harness.Client(on_redis)
            asked = ("POST", "/count", {"query": "a AND b AND NOT c"})
            seconds = harness.race(
                {
                    EMBEDDED: lambda: embedded_api(*asked)["count"],
                    REDIS: lambda: redis_api(*asked)["count"],
                    PLAIN: lambda: _plain_count(plain),
                },
                rounds=41,
            )
        # The engine falls back in silence, which would give the embedded engine's time.
        if not any(plain.scan_iter("bitsift:*")):
            raise AssertionError("The Redis engine did not use Redis.")
    print(f"  Redis engine, times as fast as {PLAIN}: {seconds[PLAIN] / seconds[REDIS]:.2f}")
    speed = seconds[PLAIN] / seconds[EMBEDDED]
    harness.goal(f"embedded engine, times as fast as {PLAIN}", speed, at_least=2)


def _plain_count(client: redis.Redis) -> int:
    """In the fewest commands that every Redis has, and one round trip."""
    pipeline = client.pipeline(transaction=False)
    pipeline.bitop("NOT", "not-c", "c").bitop("AND", "result", "a", "b", "not-c")
    return pipeline.bitcount("result").execute()[-1]


def _seed(redis_url: str) -> None:
    # These need Django, which only the seeding process sets up.
    from config.accounts.roles import Actor
    from tags.store import changes
    from tags.store.drafts import Draft

    client, draft = redis.Redis.from_url(redis_url), Draft()
    draft.name_users(Bitmap((n, Bits.of(np.arange(size))) for n, size in _chunk_sizes()))
    random = np.random.default_rng(1)
    for name, density in DENSITIES.items():
        chunks = {}
        for number, size in _chunk_sizes():
            flags = random.random(size, np.float32) < density
            chunks[number] = Bits.of(np.flatnonzero(flags))
            client.append(name, np.packbits(flags).tobytes())
        draft.tag(name, add=Bitmap(chunks))
    changes.apply(draft, Actor.at_shell(), "users_edited")


def _chunk_sizes() -> Iterator[tuple[int, int]]:
    return enumerate(min(SPAN, USERS - start) for start in range(0, USERS, SPAN))
