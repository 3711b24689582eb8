import pytest

from tags.models import Export
from tests.helpers import give, tag


@pytest.fixture(autouse=True)
def users(store):
    tag("vip", 1, 2, "a")
    tag("paid", 2, 3)
    give(1, city="Paris")


def test_count_with_each_condition_alone(api):
    answer = api.ok(
        "POST", "/count", {"query": "vip and not (paid or city=paris)", "clauses": True}
    )
    clauses = [("vip", 3), ("paid", 2), ("city = paris", 1)]
    assert answer == {
        "count": 1,
        "total": 4,
        "exportable": 1,
        "clauses": [{"query": q, "count": n} for q, n in clauses],
    }


def test_check(api):
    answer = api.ok("POST", "/check", {"query": "NOT paid", "ids": [1, "2", " a ", "01", 99]})
    assert answer == {"members": [True, False, True, False, False]}


def test_members_in_pages_are_one_recorded_export(api):
    first = api.ok("POST", "/members", {"query": "ALL", "limit": 3})
    last = api.ok("POST", "/members", {"query": "ALL", "limit": 3, "cursor": first["next"]})
    assert (first["ids"], last) == (["1", "2", "3"], {"ids": ["a"], "next": None})
    assert list(Export.objects.values_list("actor", "count")) == [("admin-token", 4)]


@pytest.mark.parametrize(
    ("route", "body", "said"),
    [
        ("/count", {"query": "vip AND payd"}, "Position 9"),
        ("/count", {"query": ""}, "empty"),
        ("/count", {"query": "vip", "clause": True}, "clause"),
        ("/count", [], "body"),
        ("/count", None, "body"),
        ("/check", {"query": "vip", "ids": [1, 2.5]}, "ids[1]"),
        ("/check", {"query": "vip", "ids": [True]}, "ids[0]"),
        ("/members", {"query": "vip", "limit": 0}, "limit"),
        ("/members", {"query": "vip", "cursor": "x"}, "cursor"),
    ],
)
def test_bad_input_names_its_place(api, route, body, said):
    assert said in api.refused(400, "POST", route, body)


def test_every_error_is_json(api, settings):
    headers = {"Authorization": f"Bearer {api.token}"}
    broken = api.client.post("/api/v1/count", "{", "application/json", headers=headers)
    assert broken.status_code == 400 and "JSON" in broken.json()["error"]
    assert "no such route" in api.refused(404, "GET", "/nothing")
    assert "POST" in api.refused(405, "GET", "/count")
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1 << 20
    assert "1 MB" in api.refused(413, "POST", "/count", {"query": "x" * 2**20})
