"""Searching every byte of a running installation's folder."""

from contextlib import closing
from sqlite3 import connect

import pytest

from dashboard import backups
from tests.programs import wait_for
from tests.site import Site
from tests.tags.store.stored import texts_in


@pytest.fixture(autouse=True)
def sound_afterwards():
    """These tests have an installation of their own."""


def found_in(site, user):
    return holding(site, user.encode())


def holding(site, *pieces):
    every = (path for path in (site.folder / "data").rglob("*") if path.is_file())
    return [path.name for path in every if any(map(path.read_bytes().__contains__, pieces))]


def blocks_with(database, texts):
    """A block is compressed, so a search for its texts would not find it."""
    blocks = database.execute("SELECT data FROM tags_blob WHERE codec = 'text'")
    return [data for (data,) in blocks if set(texts).intersection(texts_in(data))]


def test_no_file_has_an_erased_id(tmp_path):
    people = [f"person{n * 7919 % 5000}@example.com" for n in range(5000)]
    (tmp_path / "users.csv").write_text("id,tags\n" + "".join(f"{p},vip\n" for p in people))
    with Site(tmp_path).migrated().serving() as site:
        site.run("import", "users.csv")
        for start in range(0, 5000, 500):  # Pages split and merge, and leave copies in their gaps.
            gifts = [{"type": "gift", "id": f"g{start + n}", "user": user, "amount": n + 1}
                     for n, user in enumerate(people[start : start + 500])]  # fmt: skip
            site.api("POST", "/rooms/r/events", {"events": gifts})
        site.api(
            "POST", "/users", {"users": [{"id": people[0], "attributes": {"mail": people[0]}}]}
        )
        assert found_in(site, people[0])

        site.api("POST", "/erasures", {"ids": people[::50]})
        assert [user for user in people[::50] if found_in(site, user)] == []
        site.run("erase", *people[1::50])
        assert [user for user in people[1::50] if found_in(site, user)] == []
        assert found_in(site, people[2]) and site.count("vip") == 4800
        assert site.run("verify") == "No faults found."


def test_no_file_has_an_erased_users_texts(tmp_path):
    now, earlier, name = theirs = ["ann@example.com", "ann.old@example.org", "Annabel Quill"]

    def table(address):
        rows = {n: f"user{n * 7919}@example.com,Person {n}" for n in range(5000)}
        lines = (f"{n},{row}\n" for n, row in (rows | {7: f"{address},{name}"}).items())
        return "id,email,name\n" + "".join(lines)

    def imported(content):
        route = f"/imports/{site.upload(content)['id']}"
        wait_for(lambda: site.api("GET", route)["state"] in ("done", "failed"))

    with Site(tmp_path).migrated().serving() as site:
        blocks = set()
        for content in (table(earlier), table(now), f"email\n{earlier}\n{now},too,many\n"):
            imported(content)
            site.api("POST", "/users", {"users": [{"id": 8, "attributes": {"name": content[-9:]}}]})
            with site.database() as database:
                blocks.update(blocks_with(database, theirs))
        query = f'email != "{earlier}" AND NOT starts(name, "{name}")'
        site.api("PUT", "/segments/others", {"query": query})
        site.members(f'email = "{now}"')
        # Pages cut a block up, so it is looked for in pieces. Only its end is sure to be its own.
        pieces = [*map(str.encode, theirs), *(block[-40:] for block in blocks)]
        assert len(blocks) > 2 and all(holding(site, piece) for piece in pieces[:3])
        assert sum(bool(holding(site, piece)) for piece in pieces[3:]) > 2

        assert site.api("POST", "/erasures", {"ids": [now], "match": "email"})["erased"] == 1
        wait_for(lambda: not site.api("GET", "/erasures")["unfinished"])
        assert holding(site, *pieces) == []
        with site.database() as database:
            assert not blocks_with(database, theirs) and blocks_with(database, ["Person 6"])
        assert site.count('segment("others")') == 4999
        site.run("backup", "after.bak")
    backups.unpack(tmp_path / "after.bak", copy := tmp_path / "data/copy")
    with closing(connect(copy)) as database:
        assert not blocks_with(database, theirs) and holding(site, *pieces) == []
