"""What consecutive and scattered IDs cost to store, in SQL and in Redis."""

import sqlite3
from contextlib import closing

import numpy as np
import redis

from benchmarks import harness
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Bits
from tests.programs import redis_server
from tests.site import Site

CONSECUTIVE = 100_000_000
SCATTERED = 50_000
TAGS = 5
MB = 1_000_000


def run() -> None:
    _consecutive()
    _scattered()


def _consecutive() -> None:
    with harness.installation() as site:
        rows, size = _stored(site)
        harness.inside(site, _tag_consecutive)
        _expect(site, "everyone", CONSECUTIVE)
        rows_after, size_after = _stored(site)
    print(f"  {CONSECUTIVE:,} consecutive IDs, all in one tag: {(size_after - size) / MB:.2f} MB")
    harness.goal("rows for 100 million consecutive IDs", rows_after - rows, at_most=1000)


def _scattered() -> None:
    """The users come first, at a row each. A tag's cost includes its change record."""
    drawn = np.random.default_rng(1).choice(900_000_000, (TAGS, SCATTERED), replace=False)
    drawn += 100_000_000
    with redis_server() as url, harness.installation(REDIS_URL=url) as site:
        client, empty = redis.Redis.from_url(url), _stored(site)[1]
        np.savetxt(site.folder / "ids.txt", drawn.ravel(), "%d")
        site.run("import", "ids.txt", "--tag", "everyone")
        size = _stored(site)[1]
        print(f"  bytes in SQL for each of {drawn.size:,} users: {(size - empty) / drawn.size:.0f}")
        for index, numbers in enumerate(drawn):
            np.savetxt(site.folder / "ids.txt", numbers, "%d")
            site.run("import", "ids.txt", "--tag", f"tag{index}")
            _expect(site, f"tag{index}", SCATTERED)
            _expect(site, f"NOT tag{index}", drawn.size - SCATTERED)
        in_sql = _stored(site)[1] - size
        in_redis = sum(client.memory_usage(key) for key in client.scan_iter())
    for where, cost in (("SQL", in_sql), ("Redis", in_redis)):
        what = f"MB in {where} for a tag of 50,000 of them"
        harness.goal(what, cost / TAGS / MB, at_most=1)


def _tag_consecutive() -> None:
    # These need Django, which only the seeding process sets up.
    from accounts.roles import Actor
    from tags import changes
    from tags.store.drafts import Draft

    users = Bitmap(
        (start // SPAN, Bits.of(np.arange(min(SPAN, CONSECUTIVE - start))))
        for start in range(0, CONSECUTIVE, SPAN)
    )
    draft = Draft()
    draft.name_users(users)
    draft.tag("everyone", add=users)
    changes.apply(draft, Actor.at_shell(), "users_edited")


def _expect(site: Site, query: str, count: int) -> None:
    if (found := int(site.run("count", query))) != count:
        raise AssertionError(f"{query} has {found:,} users, not {count:,}.")


def _stored(site: Site) -> tuple[int, int]:
    """The database's rows, and its bytes in use, with indexes."""
    with closing(sqlite3.connect(site.folder / "data" / "bitsift.sqlite3")) as database:

        def number(sql: str) -> int:
            return database.execute(sql).fetchone()[0]

        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = sum(number(f'SELECT COUNT(*) FROM "{table}"') for (table,) in tables)
        pages = number("PRAGMA page_count") - number("PRAGMA freelist_count")
        return rows, pages * number("PRAGMA page_size")
