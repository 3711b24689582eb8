"""Finding users by a text attribute."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tags.bitmaps.bits import SPAN
from tags.query import text_keys
from tags.users import lookup, records
from tests.helpers import ADMIN, bitsift, direct, give


def write(attribute, values):
    edits = [records.Edit(str(id), attributes={attribute: text}) for id, text in values.items()]
    records.edit(ADMIN, edits, new_holds="text")


def found(attribute, *values):
    return lookup.ids_having(lookup.attribute_named(attribute), values)


@pytest.mark.parametrize(
    ("attribute", "stored", "asked", "same"),
    [
        ("email", "Ann@Example.com", " ann@EXAMPLE.com\u200b", True),
        ("email", "ann@example.com", '"Li, Ann" <Ann@example.com>', True),
        ("email", "ann@example.com", "mailto:ann@example.com?subject=Stop", True),
        ("email", "Ann <ann@example.com>", "ann <ann@example.com>", True),
        ("email", "a.b@example.com", "ab@example.com", False),
        ("email", "a+1@example.com", "a1@example.com", False),
        ("name", "Straße", "STRASSE", True),
        ("name", "Ann Li", "AnnLi", False),
        ("phone", "+86 138 0013 8000", "8613800138000", True),
        ("phone", "+86 138 0013 8000", "\u202a＋８６（１３８）００１３－８０００\u202c", True),
        ("phone", "\u202d555\u2011123\u20114567\u202c", "tel:555.123.4567", True),
        ("phone", "555-123-4567 x12", "(555) 123 4567x12", True),
        ("phone", "555-123-4567 x12", "555123456712", False),
        ("phone", "91.23.45.67", "91234567", True),
        ("phone", "0138", "138", False),
        ("phone", "---", "", False),
        ("contact", "(555) 123-4567", "5551234567", True),
        ("contact", "01.23.45.67.89", "01 23 45 67 89", True),
        ("seen from", "192.168.1.11", "192.168.11.1", False),
        ("note", "2024-1-11", "2024-11-1", False),
        ("note", "1234567.5", "123456.75", False),
        ("note", "AB-1234567", "AB1-234567", False),
        ("orderCode", "12-345678", "123-45678", False),
        ("orderCode", "12-345678", "12-345678", True),
        ("account", "+44 7700 900123", "+447700900123", True),
    ],
)
def test_what_matches(store, attribute, stored, asked, same):
    write(attribute, {1: stored, 2: "other"})
    assert found(attribute, asked) == [["1"] * same]
    assert found(attribute, "x@example.org", asked, "李", stored)[1::2] == [["1"] * same, ["1"]]


@given(st.lists(st.text("0123456789+-( ).x@<\u2013\u202a\u200b５"), max_size=4))
def test_a_key_keeps_its_place_in_the_index(values):
    values = lookup.as_array(values)
    stored = text_keys.hashes(text_keys.keys(values)).tolist()
    for attribute in ("phone", "contact", "sku"):
        assert text_keys.hashes(lookup.keys(attribute, values)).tolist() == stored


def test_every_user_with_a_value_is_listed(api):
    direct([1])
    shared = dict.fromkeys(["ann", SPAN + 1, 5000, 1], "a@example.com")
    write("email", shared | {2: "b@example.com"})
    values = ["A@example.com", "", "b@example.com", "\ud800\0", 7, "x" * 5000, "<a@example.com>"]
    sharing = ["1", "5000", str(SPAN + 1), "ann"]
    answer = api.ok("POST", "/lookup", {"attribute": "Email", "values": values})
    assert answer == {"ids": [sharing, [], ["2"], [], [], [], sharing]}
    assert api.ok("POST", "/lookup", {"attribute": "email", "values": []}) == {"ids": []}


def test_the_retired_and_former_values_are_not_found(store, tmp_path):
    write("email", {1: "a@example.com", 2: "a@example.com", 3: "a@example.com"})
    give(3, email="c@example.com")
    (tmp_path / "all.csv").write_text("id\n2\n3\n")
    bitsift("import", tmp_path / "all.csv", "--retire-absent")
    assert found("email", "a@example.com") == [["2"]]


def test_what_cannot_be_looked_up(api, monkeypatch):
    write("email", {1: "a@example.com", 2: "a@example.com"})
    give(1, plan="gold")
    monkeypatch.setattr(lookup, "MAX_IDS", 3)
    for attribute, values, status, said in [
        ("plan", ["gold"], 400, "bitsift convert plan text"),
        ("emial", ["a"], 404, "The nearest name is “email”"),
        ("email", [None], 400, "a string or a whole number"),
        ("email", ["a@example.com"] * 2, 413, "over 3 users"),
    ]:
        body = {"attribute": attribute, "values": values}
        assert said in api.refused(status, "POST", "/lookup", body)


def test_the_search_box_lists_users_to_those_who_may_see_them(signed_in):
    write("email", dict.fromkeys(range(1, 8), "a@example.com") | {9: "b@example.com"})
    write("phone", {9: "+44 7700 900123"})
    operator, viewer = signed_in("operator"), signed_in("viewer")

    def hits(client, text):
        return [hit[:2] for hit in client.get("/search/", {"find": text}).context["found"]]

    assert hits(operator, "447700900123") == [("9", "user, by phone")]
    assert hits(operator, "A@example.com")[4:] == [("5", "user, by email"), ("and 2 more", "user")]
    assert hits(operator, "example.com") == hits(viewer, "b@example.com") == []
    assert "must be whole" not in viewer.get("/search/", {"find": "b@example.com"}).text


@pytest.mark.parametrize("url", ["/users/", "/builder/why/"])
def test_a_field_for_an_id_takes_an_address(admin, url):
    write("email", {1: "a@example.com", 2: "a@example.com", 3: "b@example.com", 4: "3"})
    for text in ("B@example.com", "3"):
        assert admin.get(url, {"id": text}, follow=True).context["wanted"] == "3"
    several = admin.get(url, {"id": "a@example.com"})
    assert [person.id for person in several.context["people"].listed] == ["1", "2"]
    assert 'href="?id=2"' in several.text
    assert "There is no user" in admin.get(url, {"id": "c"}).text


def test_those_who_share_a_value_are_told_apart(admin):
    write("notes", {1: "Calls often"})
    write("email", dict.fromkeys((1, 2, 3), "home@example.com"))
    write("name", {1: "Ann <Li>", 2: "Bo Li"})
    write("phone", {1: "+44 7700 900123"})
    for page in (
        admin.get("/search/", {"find": "home@example.com"}),
        admin.get("/users/", {"id": "home@example.com"}),
    ):
        shown = re.findall(r'class="details[^>]*>([^<]*)', page.text)
        assert shown == ["Ann &lt;Li&gt; · +44 7700 900123", "Bo Li"]


@pytest.mark.parametrize("text", ["c@example.com", "+44 7700 900999"])
def test_an_address_that_nobody_has_is_not_taken_for_a_mistyped_id(admin, text):
    assert "Add this user" in admin.get("/users/", {"id": text}).text
    write("email", {1: "a@example.com"})
    page = admin.get("/users/", {"id": text}).text
    assert f"Nobody has “{text}”" in page and "Add this user" not in page
