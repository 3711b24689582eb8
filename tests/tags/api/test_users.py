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


def test_numbers_are_exact_and_answered_as_strings(api):
    body = '{"users": [{"id": 1, "attributes": {"a": 123456789012345.678, "b": 0.30000000000000004, "c": -2e3, "d": "7"}}]}'  # noqa: E501
    headers = {"Authorization": f"Bearer {api.token}"}
    api.client.post("/api/v1/users", body, "application/json", headers=headers)
    expected = {"a": "123456789012345.678", "b": "0.3", "c": "-2000", "d": "7"}
    assert api.ok("GET", "/users/1")["attributes"] == expected
    api.ok("POST", "/users", {"users": [{"id": 2, "attributes": expected | {"d": 7}}]})
    assert count("a = 123456789012345.678 AND b = 0.3 AND c < 0 AND d = 7") == 2
    assert "choices" in api.refused(400, "POST", "/count", {"query": "d > 1"})
    for bad in ("many", 10**18, True, float("nan"), 1e300):
        api.refused(400, "POST", "/users", {"users": [{"id": 1, "attributes": {"a": bad}}]})


def test_removing_a_tag_makes_no_user(api):
    assert api.ok("POST", "/users", {"users": [{"id": 1, "remove_tags": ["vip"]}]})["added"] == 0
