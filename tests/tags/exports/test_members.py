"""`POST /members` with columns."""

import hashlib

import pytest

from accounts import audit
from tags.exports import pages
from tags.models import Export, Tag
from tests.helpers import give, tag
from tests.tags.exports.texts import write


@pytest.fixture
def members(api):
    write("email", {"ann": "Ann@example.com", 2**31: "far@example.com", 7: "out@example.com"})
    give(1, spend=12, city="Rome")
    tag("vip", 1, "ann")
    tag("out", 7)
    Tag.objects.filter(name="out").update(suppress=True)
    return lambda **body: api.ok("POST", "/members", {"query": "ALL", **body})


def test_each_user_has_every_column_and_the_suppressed_are_left_out(members):
    found = members(columns=["Email", "vip", "spend", "city"])
    blank = {"Email": None, "vip": False, "spend": None, "city": None}
    assert found["users"] == [
        blank | {"id": "1", "vip": True, "spend": "12", "city": "Rome"},
        blank | {"id": str(2**31), "Email": "far@example.com"},
        blank | {"id": "ann", "Email": "Ann@example.com", "vip": True},
    ]
    assert found["ids"] == [user["id"] for user in found["users"]]


def test_users_come_only_when_columns_are_asked_for(members):
    assert members(query="vip") == {"ids": ["1", "ann"], "next": None}
    assert members(query="vip", columns=[])["users"] == [{"id": "1"}, {"id": "ann"}]
    assert members(query="out", columns=["email"])["users"] == []


def test_a_hash(members):
    users = members(query="vip", columns=["sha256(email)"])["users"]
    digest = hashlib.sha256(b"ann@example.com").hexdigest()
    assert [user["sha256(email)"] for user in users] == [None, digest]


def test_a_column_named_id_does_not_replace_the_id(members, api):
    write("id", {1: "passport"})
    assert "write “ID”" in api.refused(400, "POST", "/members", {"query": "ALL", "columns": ["id"]})
    assert members(columns=["ID"], limit=1)["users"] == [{"id": "1", "ID": "passport"}]


def test_a_refused_page_is_not_recorded(members, api, monkeypatch):
    asked = {"query": "ALL", "columns": ["email"]}
    assert "“email”" in api.refused(404, "POST", "/members", asked | {"columns": ["emial"]})
    many = {"columns": ["email"] * 11, "limit": 100_000}
    assert "1,000,000 values" in api.refused(413, "POST", "/members", asked | many)
    monkeypatch.setattr(pages, "MAX_BYTES", 20)
    assert "Lower “limit”" in api.refused(413, "POST", "/members", asked)
    assert not Export.objects.exists()


def test_a_column_added_midway_is_recorded_too(members):
    cursor = members(limit=1)["next"]
    cursor = members(limit=1, cursor=cursor, columns=["email", "vip"])["next"]
    members(limit=1, cursor=cursor, columns=["email", "vip"])
    recorded = Export.objects.order_by("pk").values_list("count", "columns", "text_columns")
    assert list(recorded) == [(1, [], []), (2, ["email", "vip"], ["email"])]
    assert audit.sentence(audit.entries("email").get()).endswith("with the text of “email”")
