"""Making attributes public and private. `tests/config/test_privacy.py` walks every page."""

from contextlib import suppress
from importlib import import_module
from itertools import permutations
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts import audit
from accounts.roles import Actor
from core.errors import Forbidden
from tags.catalogue import conversions, privacy, targets
from tags.history import entries
from tags.models import Attribute, Change, Target
from tags.segments import saved
from tags.users import records
from tests.helpers import ADMIN, bitsift, give, tag

ASK = {"query": 'email = "ann@example.com"', "ids": [1]}


def attribute(name):
    return targets.named("attribute", name)


def make(holds, name, *values):
    edits = [records.Edit(str(n), attributes={name: value}) for n, value in enumerate(values, 1)]
    records.edit(ADMIN, edits, new_holds=holds)
    return attribute(name)


@pytest.fixture
def email(store):
    tag("vip", 1, 2)
    give(1, city="Rome")
    return make("text", "email", "ann@example.com")


@pytest.mark.parametrize("query", [ASK["query"], 'NOT email = "bo@example.com"'])
def test_the_switch_holds_at_once_for_a_remembered_query(email, api_as, query):
    app, operator, body = api_as("app"), api_as("operator"), ASK | {"query": query}
    for _time in range(2):
        assert operator.ok("POST", "/check", body) == {"members": [True]}
        assert "“email” is private" in app.refused(403, "POST", "/check", body)
        # As another process would: nothing but the database hears of it.
        Target.objects.filter(pk=email.pk).update(public=True)
        assert app.ok("POST", "/check", body) == app.ok("POST", "/check", body)
        Target.objects.filter(pk=email.pk).update(public=False)
        app.refused(403, "POST", "/check", body)


@pytest.mark.parametrize("query", ["vip", "city = Rome", "city != Rome"])
@pytest.mark.parametrize(("role", "route"), [("app", "/check"), ("viewer", "/count")])
def test_the_gate_costs_no_statement(email, api_as, role, route, query):
    def statements(api):
        body = {"query": query} | ({"ids": [1]} if route == "/check" else {})
        for _time in range(3):
            with CaptureQueriesContext(connection) as captured:
                api.ok("POST", route, body)
        return len(captured)

    assert statements(api_as(role)) == statements(api_as("operator")) > 0


def test_a_segment_counts_and_is_not_spelled_out(email, api, api_as):
    saved.put(ADMIN, "Ann", 'city = Rome AND email != "bo@example.com"')
    viewer, app = api_as("viewer"), api_as("app")
    shown = viewer.ok("GET", "/segments/Ann")
    assert (shown["query"], shown["count"]) == ("city = Rome AND [a condition on email]", 1)
    assert app.ok("POST", "/check", {"query": "segment(Ann)", "ids": [1]})["members"] == [True]
    assert app.ok("GET", "/users/1/segments") == {"segments": ["Ann"]}
    api.ok("PATCH", "/attributes/email", {"private": False})
    assert "bo@example.com" in viewer.ok("GET", "/segments/Ann")["query"]


def test_only_an_admin_switches_or_undoes_it(email, api, api_as):
    operator = api_as("operator")
    operator.refused(403, "PATCH", "/attributes/email", {"private": False})
    opened = api.ok("PATCH", "/attributes/EMAIL", {"private": False})
    assert (opened["name"], opened["private"]) == ("email", False)
    assert api.ok("PATCH", "/attributes/email", {"private": False})["change"] is None
    closed = api.ok("PATCH", "/attributes/email", {"private": True})["change"]
    assert entries.sentence(Change.objects.get(pk=closed)) == "Made the attribute “email” private"
    assert "changed" in api.refused(409, "POST", f"/changes/{opened['change']}/undo")
    operator.refused(403, "POST", f"/changes/{closed}/undo")
    assert attribute("email").is_private
    api.ok("POST", f"/changes/{closed}/undo")
    assert not attribute("email").is_private
    logged = [entry.action for entry in audit.entries("email")]
    assert logged == ["made_public", "made_private", "made_public"]


def test_the_page_switches_and_a_double_click_does_not_switch_back(email, admin):
    url = f"/attributes/{email.pk}/privacy/"
    assert "Make “email” public?" in admin.get(url).text
    for form, private in (({"public": "1"}, False), ({}, True)):
        for _click in range(2):
            assert admin.post(url, form).status_code == 302
            assert attribute("email").is_private == private


def test_the_command_switches_once(email):
    for state in ("public", "private"):
        printed = [bitsift("privacy", "Email", state) for _time in range(2)]
        assert [each.split() for each in printed] == [[str(Change.objects.latest("pk").pk)], []]
        assert attribute("email").is_private == (state == "private")


def test_a_write_does_not_say_whether_a_guess_was_right(email, api_as):
    app = api_as("app")
    for guess in ("ann@example.com", "bo@example.com"):
        before = Change.objects.latest("pk").pk
        answer = app.ok("POST", "/users", {"users": [{"id": 1, "attributes": {"email": guess}}]})
        assert answer == {"added": 0, "change": before + 1}


def test_choices_that_come_to_hold_contacts_are_private(store):
    assert make("choice", "phone", "+39 06 5550 1234").is_private
    assert not make("choice", "login", "none", "unknown", "guest").is_private
    give(4, login="dee@example.com")
    assert not attribute("login").is_private
    give(5, login="eve@example.com")
    give(6, login="fay@example.com")
    assert attribute("login").is_private
    privacy.mark(ADMIN, attribute("login"), False)
    give(7, login="gus@example.com")
    assert not attribute("login").is_private


def test_an_upgrade_makes_stored_contacts_private(store):
    make("choice", "login", "ann@example.com")
    make("choice", "First name", "Ann")
    make("number", "phone", 13800138000)
    make("number", "mobile", 3)
    make("choice", "city", "Rome")
    targets.delete(ADMIN, make("choice", "deleted", "bo@example.com"))
    Target.objects.update(personal=False)
    migration = import_module("tags.migrations.0018_private_choices")
    migration.protect_contacts(apps, SimpleNamespace(connection=connection))
    hidden = {each.name for each in Target.objects.all() if each.is_private}
    assert hidden == {"login", "First name", "phone", "deleted"}


@pytest.mark.parametrize(
    ("holds", "to"),
    [*permutations(("text", "choice", "number"), 2), ("choice", "tag")],
)
def test_an_operator_exposes_nothing_by_converting(store, holds, to):
    def exposed():
        return [each for each in Attribute.objects.all() if not each.is_private]

    operator = Actor("operator", "operator", "page")
    privacy.mark(ADMIN, make(holds, "code", "1", "0"), True)
    with suppress(Forbidden):
        conversions.convert(operator, attribute("code"), conversions.Wish(to))
    assert Attribute.objects.exists()
    assert not exposed()


@pytest.mark.parametrize(("holds", "to"), [("choice", "text"), ("choice", "number")])
def test_undoing_an_earlier_conversion_exposes_nothing(store, api_as, holds, to):
    conversions.convert(ADMIN, make(holds, "code", "17", "18"), conversions.Wish(to))
    converted = Change.objects.latest("pk").pk
    privacy.mark(ADMIN, attribute("code"), True)
    api_as("operator")("POST", f"/changes/{converted}/undo")
    assert attribute("code").is_private
