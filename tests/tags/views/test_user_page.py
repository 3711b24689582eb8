"""Edits from a user's page, and from other pages that are out of date."""

import pytest
from django.utils.html import escape

from tags.catalogue import conversions, targets
from tags.erasure import requests
from tags.models import Attribute, Change, Choice, Event, Tag
from tags.users import records, values
from tests.helpers import ADMIN, give, retire_all_but, tag, who

URL = "/users/?id=ann"


@pytest.fixture
def pk(store):
    tag("vip", "ann", "bob")
    give("ann", city="Paris", spend=5)
    return {target.name: target.pk for target in targets.tags_and_attributes()}


def held():
    profile = records.profile("ann")
    return [t.name for t in profile.tags], {a.name: value for a, value in profile.attributes}


def retire():
    retire_all_but("bob")


@pytest.mark.parametrize("remove", [retire, lambda: requests.erase(ADMIN, ["ann"])])
def test_no_edit_brings_a_user_back(admin, api, pk, remove):
    api.ok("POST", "/events/login", {"events": [{"user": "bob"}]})
    remove()
    before = Change.objects.count()
    for form in (
        {"tag": "vip"},
        {"tag": "new", "confirmed": "tag"},
        {"remove_tag": pk["vip"]},
        {"set_value": pk["spend"], "value": "6"},
        {"clear_value": pk["city"]},
        {"attribute": "new", "value": "x", "holds": "choice"},
        {"untag": "vip"},
        {},
    ):
        assert "nothing was changed" in admin.post(URL, form).text
    credit = f"/activity/{Event.objects.get().pk}/credit/user/?id=ann"
    assert "There is no user" in admin.post(credit, {"day": "2024-03-01"}).text
    assert (who("ALL"), Change.objects.count()) == (["bob"], before)


@pytest.mark.parametrize("standing", ["retired", "erased"])
def test_a_user_is_added_or_brought_back_only_as_the_page_offered(admin, pk, standing):
    retire() if standing == "retired" else requests.erase(ADMIN, ["ann"])
    assert "nothing was changed" in admin.post(URL, {"add_user": "unknown"}).text
    assert f'name="add_user" value="{standing}"' in admin.get(URL).text
    for _ in range(2):
        assert admin.post(URL, {"add_user": standing}).status_code == 302
    admin.post("/users/?id=cy", {"add_user": "unknown"})
    assert who("ALL") == ["ann", "bob", "cy"]


def test_an_address_in_another_case_is_the_same_user(admin, api):
    edits = [("Ann@x.com", "Paris"), ("ann@X.com\u200b", "Lyon")]
    api.ok("POST", "/users", {"users": [{"id": id, "attributes": {"city": c}} for id, c in edits]})
    assert (who("city = Lyon"), who("city = Paris")) == (["Ann@x.com"], [])
    assert api.ok("GET", "/users/ANN@x.com")["id"] == "Ann@x.com"
    assert "User Ann@x.com" in admin.get("/users/?id=ANN@x.com").text
    assert "“Ann@x.com” is in" in admin.get("/builder/why/?q=ALL&id=ANN@x.com").text


def test_a_row_follows_a_rename_and_not_the_name(admin, pk):
    for old, new in {"vip": "gold", "city": "town", "spend": "total"}.items():
        targets.describe(ADMIN, targets.named_of_any_kind(old), new, "", "")
    tag("vip", "ann")
    admin.post(URL, {"remove_tag": pk["vip"]})
    admin.post(URL, {"set_value": pk["spend"], "value": "6"})
    admin.post(URL, {"clear_value": pk["city"]})
    assert held() == (["vip"], {"total": "6"})


def test_what_was_converted_or_deleted_is_left_alone(admin, pk):
    conversions.convert(ADMIN, targets.named("attribute", "spend"), conversions.Wish("choice"))
    for name in ("vip", "city"):
        targets.delete(ADMIN, targets.named_of_any_kind(name))
    assert "been converted" in admin.post(URL, {"set_value": pk["spend"], "value": "6"}).text
    assert "been deleted" in admin.post(URL, {"remove_tag": pk["vip"]}).text
    form = {"set_value": pk["city"], "value": "Lyon", "confirmed": "value"}
    assert "been deleted" in admin.post(URL, form).text
    assert (held(), Tag.objects.count()) == (([], {"spend": "5"}), 0)


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"tag": "vpi"}, "There is no tag “vpi”. Create it?"),
        ({"attribute": "ctiy", "value": "Paris"}, "There is no attribute “ctiy”."),
        ({"attribute": "City", "value": "Pariss"}, "“city” has no value “Pariss”."),
        ({"attribute": "city", "value": "Lyon", "holds": "choice"}, "has no value “Lyon”."),
        ({"attribute": "born", "value": "soon", "holds": "date"}, "not a date"),
        ({"attribute": "city", "value": " "}, "The value is empty"),
        ({"attribute": "new", "value": "x", "holds": "colour"}, "valid choice"),
        ({"tag": "a\0b"}, "Null characters"),
        ({"remove_tag": "9" * 30}, "nothing here"),
    ],
)
def test_nothing_is_created_unasked(admin, pk, form, said):
    assert said in admin.post(URL, form).text
    assert [model.objects.count() for model in (Tag, Attribute, Choice)] == [1, 2, 1]


@pytest.mark.parametrize(
    ("text", "kind"),
    [("12.50", "number"), ("-3", "number"), ("2024-03-01", "date"), ("20240301", "number")]
    + [(code, "choice") for code in ("007", "Paris")]
    + [(text, "text") for text in ("+8613800138000", "ann@example.com", "long " * 60)],
)
def test_the_kind_offered_for_a_new_attribute(text, kind):
    assert values.likely_type("new", text) == kind


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [("phone", "13800138000", "text"), ("First name", "Ann", "text"), ("zip", "10001", "choice")],
)
def test_the_name_counts_towards_the_kind_offered(admin, pk, name, text, kind):
    asked = admin.post(URL, {"attribute": name, "value": text}).text
    assert f'<option value="{kind}" selected>' in asked


def test_a_text_is_edited_as_written(admin, pk):
    admin.post(URL, {"attribute": "note", "value": "ann li", "holds": "text"})
    note = Attribute.objects.get(key="note")
    for typed, kept in [
        ("Ann Li", "Ann Li"),
        ("1 <b> St\r\nRome", "1 <b> St\nRome"),
        ("x" * 1000,) * 2,
    ]:
        before = Change.objects.count()
        for _again in range(2):
            page = admin.post(URL, {"set_value": note.pk, "value": typed}, follow=True).text
        assert f">\n{escape(kept)}</textarea>" in page and Change.objects.count() == before + 1
    assert (
        "over 1,000 characters" in admin.post(URL, {"set_value": note.pk, "value": "x" * 1001}).text
    )
    assert "The value is empty" in admin.post(URL, {"set_value": note.pk, "value": " "}).text
    assert "</textarea>" not in admin.post(URL, {"clear_value": note.pk}, follow=True).text


def test_an_edit_sent_again_does_not_overwrite_a_later_one(admin, pk):
    form, key = {"set_value": pk["spend"], "value": "6"}, {"Idempotency-Key": "k"}
    admin.post(URL, form, headers=key)
    give("ann", spend=7)
    before = Change.objects.count()
    admin.post(URL, form, headers=key)
    admin.post(URL, form | {"value": "7.0"})
    admin.post(URL, {"tag": "VIP"})
    assert (held()[1]["spend"], Change.objects.count()) == ("7", before)


def test_a_tag_that_suppresses_by_now_takes_an_admins_confirmation(admin, signed_in, api, pk):
    api.ok("PATCH", "/tags/vip", {"suppress": True})
    form = {"remove_tag": pk["vip"]}
    assert "Take them out of it?" in admin.post(URL, form).text
    assert "Only an admin" in signed_in("operator").post(URL, form | {"confirmed": "lifting"}).text
    assert who("vip") == ["ann", "bob"]
    admin.post(URL, form | {"confirmed": "lifting"})
    assert who("vip") == ["bob"]


def test_suppression_through_a_twin_is_shown(admin, api):
    tag("vip", "1001", "1001.0")
    tag("optout", "1001.0")
    api.ok("PATCH", "/tags/optout", {"suppress": True})
    assert "nearly the same ID has it" in admin.get("/users/?id=1001").text
    assert "Suppressed, so left out" in admin.get("/builder/why/?q=vip&id=1001").text


def test_a_credit_sent_again_makes_no_second_change(admin, api, pk):
    api.ok("POST", "/events/login", {"events": [{"user": "bob"}]})
    url, before = f"/activity/{Event.objects.get().pk}/credit/", Change.objects.count()
    for _ in range(2):
        admin.post(f"{url}user/?id=ann", {"day": "2024-03-01"})
        admin.post(url, {"day": "2024-03-02", "q": "vip", "confirm": "1"})
    assert Change.objects.count() == before + 2
