from urllib.parse import quote

import pytest

from tests.helpers import retire_all_but, tag, who
from tests.leaderboard.helpers import at, enter, gift, leave, send


def test_each_event_is_accepted_repeated_or_rejected(api):
    events = [gift("g", 7, 5, name="Ada"), gift("g", 7, 6), gift("g", 7, 5), "\ud800"]
    receipt = api.ok("POST", "/rooms/r/events", {"events": events})
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 1)
    assert [each["index"] for each in receipt["rejected"]] == [1, 3]
    entry = {"rank": 1, "user": "7", "name": "Ada", "contribution": 5, "entered_at": at(0)}
    assert api.ok("GET", "/rooms/r/board") == {"online": 1, "entries": [entry]}


@pytest.mark.parametrize("key", ["a/b", "50%", "直播间 1", "board", "a?b#c"])
def test_any_key_and_id_work_in_a_path(api, key):
    step = quote(key, safe="")
    api.ok("POST", f"/rooms/{step}/events", {"events": [enter(key)]})
    assert api.ok("GET", f"/rooms/{step}")["room"] == key
    assert api.ok("GET", f"/rooms/{step}/users/{step}")["rank"] == 1


def test_paging_views_and_filters(engine, api, room):
    send(leave("bob", 1))
    tag("vip", "ann")

    def ranks(parameters):
        board = api.ok("GET", f"/rooms/r/board?{parameters}")
        assert board["online"] == 3
        return [(entry["rank"], entry["user"]) for entry in board["entries"]]

    assert ranks("offset=1&limit=1") == [(2, "cy")]
    assert ranks("offset=1&limit=1&view=all") == [(2, "bob")]
    assert ranks("query=NOT+vip") == [(1, "cy"), (2, "dee")]
    assert ranks("offset=3") == ranks("offset=999999999999") == []


def test_one_viewer(engine, api, room):
    send(leave("bob", 1), leave("passer-by"))
    tag("elsewhere", "absent")
    unranked = {"rank": None, "contribution": 0, "online": False, "around": []}
    assert api.ok("GET", "/rooms/r/users/bob") == unranked | {"contribution": 20}
    assert api.ok("GET", "/rooms/r/users/passer-by?view=all") == unranked
    assert api.ok("GET", "/rooms/r/users/absent") == unranked
    found = api.ok("GET", "/rooms/r/users/dee?view=all")
    assert (found["rank"], [entry["user"] for entry in found["around"]]) == (
        4,
        ["bob", "cy", "dee"],
    )


def test_operators_routes(api, room):
    assert api.ok("PATCH", "/rooms/r/users/ann", {"hidden": True})["rank"] is None
    assert api.ok("POST", "/rooms/r/tag", {"tag": "top", "top": 1})["added"] == 1
    assert who("top") == ["bob"]
    assert api.ok("PATCH", "/rooms/r", {"timeout": 600})["timeout"] == 600
    summary = api.ok("PATCH", "/rooms/r", {"finalised": True})
    assert (summary["viewers"], summary["contribution"], summary["finalised"]) == (3, 30, True)
    assert "finalised" in api.refused(409, "PATCH", "/rooms/r", {"timeout": 0})


@pytest.mark.parametrize(
    ("status", "method", "route", "body", "said"),
    [
        (404, "GET", "/rooms/R/board", None, "no room “R”"),
        (404, "GET", "/rooms/r/users/ANN", None, "no user “ANN”"),
        (404, "POST", "/rooms/x/tag", {"tag": "t"}, "no room"),
        (400, "GET", "/rooms/a%00b/board", None, "key"),
        (400, "POST", f"/rooms/{'k' * 256}/events", {"events": []}, "key"),
        (400, "POST", "/rooms/r/events", {"events": {}}, "events"),
        (400, "GET", "/rooms/r/board?limit=10001", None, "limit"),
        (400, "GET", "/rooms/r/board?offset=-1", None, "offset"),
        (400, "GET", "/rooms/r/board?view=some", None, "view"),
        (400, "GET", "/rooms/r/board?query=nope", None, "no tag “nope”"),
        (400, "GET", "/rooms/r/board?query=", None, "empty"),
        (400, "POST", "/rooms/r/tag", {"tag": "t", "top": 0}, "top"),
        (400, "PATCH", "/rooms/r", {}, "either"),
        (400, "PATCH", "/rooms/r", {"timeout": -1}, "timeout"),
    ],
)
def test_refusals(api, room, status, method, route, body, said):
    assert said in api.refused(status, method, route, body)


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        ("viewer", [200, 200, 403, 403, 403, 403]),
        ("app", [200, 200, 200, 403, 403, 403]),
        ("operator", [200] * 6),
    ],
)
def test_roles(api_as, room, role, expected):
    api = api_as(role)
    calls = [
        ("GET", "/rooms/r/board"),
        ("GET", "/rooms/r/users/ann"),
        ("POST", "/rooms/r/events", {"events": []}),
        ("POST", "/rooms/r/tag", {"tag": "t"}),
        ("PATCH", "/rooms/r/users/ann", {"hidden": True}),
        ("PATCH", "/rooms/r", {"finalised": True}),
    ]
    assert [api(*call).status_code for call in calls] == expected


def test_a_retired_viewer_still_wins(api):
    gifts = [{"type": "gift", "id": f"w{n}", "user": n, "amount": 10 - n} for n in (1, 2, 3)]
    api.ok("POST", "/rooms/late/events", {"events": gifts})
    retire_all_but("2", "3")
    api.ok("POST", "/rooms/late/tag", {"tag": "won", "top": 2})
    assert who("won") == ["1", "2"]
