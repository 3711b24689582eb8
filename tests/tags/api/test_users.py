from urllib.parse import quote

import pytest

from tests.helpers import count


def test_users_are_added_edited_and_read(api):
    assert api.ok("POST", "/users", {"ids": [1, "1", "01"]})["added"] == 2
    edit = {"id": 1, "add_tags": ["vip", "Paid"], "attributes": {"city": "Paris", "plan": "Free"}}
    assert api.ok("POST", "/users", {"users": [edit]})["added"] == 0
    edit = {"id": 1, "remove_tags": ["VIP"], "attributes": {"City": "Lyon", "plan": None}}
    api.ok("POST", "/users", {"users": [edit]})
    assert api.ok("GET", "/users/1") == {
        "id": "1",
        "tags": ["Paid"],
        "attributes": {"city": "Lyon"},
    }
    assert "“2”" in api.refused(404, "GET", "/users/2")


@pytest.mark.parametrize("user", ["a/b", "100%", "%2F", "用户 1", "a?b#c", "..x"])
def test_any_id_works_in_a_path(api, user):
    api.ok("POST", "/users", {"ids": [user]})
    assert api.ok("GET", f"/users/{quote(user, safe='')}")["id"] == user


@pytest.mark.parametrize(
    "bad",
    [
        {"id": ""},
        {"id": "a\nb"},
        {"id": "x" * 256},
        {"id": "\ud800"},
        {"id": 2, "add_tags": [" "]},
        {"id": 2, "add_tags": ["a"], "remove_tags": ["A"]},
        {"id": 2, "attributes": {"city": ["Paris"]}},
        {"id": 2, "tags": ["vip"]},
    ],
)
def test_a_batch_is_all_or_nothing(api, bad):
    api.refused(400, "POST", "/users", {"users": [{"id": 1, "add_tags": ["vip"]}, bad]})
    assert count("ALL") == 0
