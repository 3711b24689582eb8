import re

from tags import changes
from tags.attribute_types.date import DATE
from tags.bitmaps.planes import Numbers
from tags.campaigns import profiles
from tags.store import ids
from tags.store.drafts import Draft
from tags.users import records
from tests.helpers import ADMIN, give, tag


def counted(parts):
    return {part["query"]: (part["count"], part["total"]) for part in parts}


def expected(crowd, audience, groups):
    return {
        query: (len(members & audience & crowd.users), len(members & crowd.users))
        for query, members in groups.items()
    }


def test_a_profile_agrees_with_plain_sets(crowd, api):
    vip, tags = crowd.tags["vip"], crowd.tags
    found = api.ok("POST", "/profile", {"query": "vip"})
    assert (found["count"], found["total"]) == (len(vip & crowd.users), len(crowd.users))
    over = {"paid": tags["paid"], "rare": tags["rare"], "city = Paris": crowd.living_in("Paris")}
    under = {
        "lapsed": tags["lapsed"],
        "city = Lyon": crowd.living_in("Lyon"),
        'city = "New York"': crowd.living_in("New York"),
    }
    assert counted(found["over"]) == expected(crowd, vip, over)
    assert counted(found["under"]) == expected(crowd, vip, under)
    assert (found["over"][0]["query"], found["under"][0]["query"]) == ("paid", "lapsed")
    assert found["examined"] == found["available"] == 7


def test_breakdowns_agree_with_plain_sets(crowd, api):
    rare, tags = crowd.tags["rare"], crowd.tags
    found = api.ok("POST", "/profile", {"query": "rare", "attribute": "CITY", "group": "billing"})
    assert counted(found["by_attribute"]["rows"]) == expected(
        crowd,
        rare,
        {
            "city = Paris": crowd.living_in("Paris"),
            "city = Lyon": crowd.living_in("Lyon"),
            'city = "New York"': crowd.living_in("New York"),
            "city IS NOT SET": crowd.users - crowd.city.keys(),
        },
    )
    neither = crowd.users - tags["paid"] - tags["lapsed"]
    groups = {"paid": tags["paid"], "lapsed": tags["lapsed"], "NOT (paid OR lapsed)": neither}
    assert counted(found["by_group"]["rows"]) == expected(crowd, rare, groups)

    rows = api.ok("POST", "/profile", {"query": "rare", "attribute": "age"})["by_attribute"]["rows"]
    ranges = {"age IS NOT SET": crowd.users - crowd.age.keys()}
    for row in rows[:-1]:
        low, high = map(int, re.findall(r"\d+", row["query"]))
        ranges[row["query"]] = {user for user, age in crowd.age.items() if low <= age <= high}
    assert counted(rows) == expected(crowd, rare, ranges)
    assert sum(row["total"] for row in rows) == len(crowd.users)


def test_a_tiny_group_does_not_top_the_list(api):
    tag("everyone", *range(20_000))
    tag("chosen", *range(200))
    tag("one", 0)
    tag("six", *range(6))
    tag("broad", *range(120), *range(1000, 3000))
    over = api.ok("POST", "/profile", {"query": "chosen"})["over"]
    assert [part["query"] for part in over] == ["broad", "six"]


def test_with_too_many_tags_the_largest_are_looked_at_and_search_finds_the_rest(
    api, admin, monkeypatch
):
    monkeypatch.setattr(profiles, "MOST_TRAITS", 3)
    tag("others", *range(100, 1000))
    tag("chosen", *range(100))
    for size in (20, 30, 40, 50):
        tag(f"size{size}", *range(size))
    found = api.ok("POST", "/profile", {"query": "chosen"})
    assert (found["examined"], found["available"]) == (3, 5)
    assert [part["query"] for part in found["over"]] == ["size50", "size40"]
    assert "Only the 3 largest of 5" in admin.get("/builder/profile/?q=chosen").text
    found = api.ok("POST", "/profile", {"query": "chosen", "search": "e20"})
    assert counted(found["over"]) == {"size20": (20, 20)}


def test_everyone_and_nobody_stand_out_in_nothing(api):
    assert api.ok("POST", "/profile", {"query": "ALL"})["total"] == 0
    tag("vip", *range(50))
    give(99, city="Paris")
    for query in ("ALL", "NOT ALL"):
        found = api.ok("POST", "/profile", {"query": query, "attribute": "city"})
        assert found["over"] == found["under"] == []


def test_a_date_is_broken_down_into_ranges(api):
    records.edit(ADMIN, [records.Edit(user) for user in "123"])
    draft, days = Draft(), [DATE.read(day) for day in ("2023-01-05", "2024-06-30")]
    draft.measure("signup", "date", ids.find(["1", "2"]), Numbers.of(days))
    changes.apply(draft, ADMIN, "users_edited")
    tag("vip", 2, 3)
    found = api.ok("POST", "/profile", {"query": "vip", "attribute": "signup"})
    assert counted(found["by_attribute"]["rows"]) == {
        "signup BETWEEN 2023-01-01 AND 2023-01-31": (0, 1),
        "signup BETWEEN 2024-06-01 AND 2024-06-30": (1, 1),
        "signup IS NOT SET": (1, 1),
    }


def test_refusals(api_as):
    tag("vip", 1)
    viewer = api_as("viewer")
    assert "nearest name" in viewer.refused(400, "POST", "/profile", {"query": "vap"})
    assert "limit" in viewer.refused(400, "POST", "/profile", {"query": "vip", "limit": 0})
    assert "no tag group" in viewer.refused(404, "POST", "/profile", {"query": "vip", "group": "x"})
    api_as("app").refused(403, "POST", "/profile", {"query": "vip"})
