"""The routes that list names, and tokens that may create none."""

from urllib.parse import quote

import pytest
from django.test import Client

from tags.models import MessageCount, Target
from tags.segments import saved
from tests.helpers import ADMIN, Api, bitsift, count, give, tag, who, write_texts


def test_a_list_is_by_name_and_in_pages(api_as):
    for name in ("b", "Ä", "C", "a"):
        tag(name, 1, 2)
    viewer, names, cursor = api_as("viewer"), [], ""
    while cursor is not None:
        page = viewer.ok("GET", "/tags?limit=3" + (cursor and f"&cursor={quote(cursor)}"))
        names, cursor = [*names, *(each["name"] for each in page["items"])], page["next"]
    assert [name for name in names if name != "Ä"] == ["a", "b", "C"] and len(names) == 4
    first = {"name": "a", "description": "", "count": 2, "group": "", "suppress": False}
    assert viewer.ok("GET", "/tags?limit=1") == {"items": [first], "next": "a"}
    assert viewer.ok("GET", "/tags?limit=4")["next"] is None


def test_the_other_lists(api, api_as):
    write_texts(1, email="ann@example.com")
    api.ok("POST", "/events/login", {"events": [{"user": 1}]})
    saved.put(ADMIN, "Ann", 'email = "ann@example.com"')
    [attribute], [event] = (api.ok("GET", route)["items"] for route in ("/attributes", "/events"))
    assert (attribute["kind"], attribute["private"], attribute["count"]) == ("text", True, 1)
    assert (event["name"], event["count"]) == ("login", 1)
    assert "ann@" in api.ok("GET", "/segments?archived=false")["items"][0]["query"]
    assert "ann@" not in str(api_as("viewer").ok("GET", "/segments"))
    assert api.ok("GET", "/segments?archived=true") == {"items": [], "next": None}


@pytest.fixture
def strict(api):
    tag("vip", 1)
    give(1, plan="Free")
    api.ok("POST", "/events/login", {"events": [{"user": 1}]})
    return Api(Client(), bitsift("token", "shop", "--role", "app", "--known-names").strip())


@pytest.mark.parametrize(
    ("route", "body", "nearest"),
    [
        ("/tags/vpi/members", {"add": [2]}, "vip"),
        ("/tags/vpi/members", {"remove": [1]}, "vip"),
        ("/users", {"users": [{"id": 2, "attributes": {"plan": "Paid", "plna": "x"}}]}, "plan"),
        ("/events/logn", {"events": [{"user": 2}]}, "login"),
        ("/events/logn", {"events": [{"user": n} for n in range(6000)]}, "login"),
    ],
)
def test_a_token_with_known_names_creates_none(strict, route, body, nearest):
    before = Target.objects.count()
    assert f"nearest name is “{nearest}”" in strict.refused(400, "POST", route, body)
    assert (Target.objects.count(), count("ALL")) == (before, 1)


def test_it_writes_those_that_exist(strict):
    strict.ok("POST", "/tags/VIP/members", {"add": [2]})
    strict.ok("POST", "/users", {"users": [{"id": 2, "attributes": {"plan": "Paid"}}]})
    strict.ok("POST", "/events/Login", {"events": [{"user": 2, "properties": {"new": 1}}]})
    assert who("vip AND plan = Paid AND did(login)") == ["2"]


def test_by_segments_protocol_only_what_is_unknown_is_left_out(strict):
    batch = [{"type": "track", "userId": "2", "event": name} for name in ("login", "logn", "logn")]
    batch += [
        {"type": "identify", "userId": "2", "traits": {"vip": True, "vpi": False, "pln": "x"}}
    ]
    before, headers = Target.objects.count(), {"Authorization": f"Bearer {strict.token}"}
    answer = Client().post("/v1/batch", {"batch": batch}, "application/json", headers=headers)
    assert answer.status_code == 200 and Target.objects.count() == before
    assert who("vip AND times(login) = 1") == ["1", "2"]
    refused = MessageCount.objects.filter(fate__startswith="new_").values_list("subject", "count")
    assert dict(refused) == {"login": 2, "vip": 1, "plan": 1}
