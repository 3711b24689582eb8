"""Searching every byte of a running installation's folder."""

import pytest

from tests.site import Site


@pytest.fixture(autouse=True)
def sound_afterwards():
    """These tests have an installation of their own."""


def found_in(site, user):
    every = (path for path in (site.folder / "data").rglob("*") if path.is_file())
    return [path.name for path in every if user.encode() in path.read_bytes()]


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
