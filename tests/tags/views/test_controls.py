"""Conditions on numbers, dates, events and tag groups, made and edited through their controls."""

import html
import re
from datetime import date

import pytest
from django.utils import timezone

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.models import Tag
from tags.store.drafts import Draft
from tests.helpers import ADMIN, give, tag
from tests.tags.measures import measure

HTMX = {"HX-Request": "true"}
_FIELDS = re.compile(
    r'<input[^>]* name="(c[0-9-]+\.[^"]+|least-[^"]*|outline)"[^>]* value="([^"]*)"'
    r'|<select name="([^"]+)".*?<option value="([^"]*)" selected'
)


@pytest.fixture(autouse=True)
def data(store, monkeypatch):
    monkeypatch.setattr(timezone, "localdate", lambda **zone: date(2024, 3, 10))
    measure("age", "number", {1: "17", 2: "30.5", 3: "-4"})
    measure("signup", "date", {1: "2024-03-09", 2: "2023-12-31"})
    tag("player", 1, 2)
    tag("leader", 2)
    Tag.objects.update(group="roles")
    draft = Draft()
    for day in (8, 9, 10):
        draft.happened("login", date(2024, 3, day).toordinal(), Bitmap.of([1]))
    changes.apply(draft, ADMIN, "demo")


def act(client, response, edit="chosen::", **changed):
    """Post the controls as a browser would, with those of the first line changed."""
    form = {a or c: html.unescape(b or d) for a, b, c, d in _FIELDS.findall(response.text)}
    form |= {f"c0.{name.strip('_').replace('_', '.')}": value for name, value in changed.items()}
    return client.post("/builder/", form | {"edit": edit}, headers=HTMX)


def opened(client, query):
    return client.get("/builder/", {"q": query})


@pytest.mark.parametrize(
    "query",
    [
        *(f"age {test}" for test in ("< -4", "<= 1.5", "> 0", ">= 18", "= 17", "!= 17", "IS SET")),
        *("age BETWEEN -5 AND 70.5", "age IN (17, 30.5, 3)", "NOT age > 3"),
        *("signup > today-30", "signup <= 2024-03", "signup IN (2024-03-09, yesterday, today+2)"),
        *("signup BETWEEN today-6 AND today", "signup BETWEEN today-44 AND today"),
        *("signup BETWEEN today AND today+9", "signup BETWEEN 2024-01-01 AND today"),
        *("did(login)", "did(login, today)", "first(login, yesterday)", "latest(login, 2024-03)"),
        *("did(login, today-2)", "did(login, 2024-03-08)", "did(login, 2024-02..today-1)"),
        *("days(login, last 7 days) != 2", "streak(login, last 45 days) BETWEEN 2 AND 3"),
        *("only(player, leader)", "atleast(2, player, leader, age > 18)"),
    ],
)
def test_the_controls_say_what_the_text_says(admin, query):
    shown = opened(admin, query)
    again = act(admin, shown)
    assert (again.context["text"], again.context["count"]) == (query, shown.context["count"])


@pytest.mark.parametrize(
    ("query", "changed", "text"),
    [
        ("age >= 18", {"test": "BETWEEN"}, "age BETWEEN 18 AND 18"),
        ("age IS SET", {"test": "<", "_0": " 2.50 "}, "age < 2.50"),
        ("signup IS SET", {"test": "14"}, "signup BETWEEN today-13 AND today"),
        ("signup > today", {"test": "next"}, "signup BETWEEN today AND today+29"),
        ("signup > today", {"_0": "ago"}, "signup > today-30"),
        ("did(login)", {"window": "month"}, "did(login, 2024-03)"),
        ("did(login)", {"window": "range"}, "did(login, 2024-02-10..2024-03-10)"),
        ("did(login, today)", {"verb": "streak"}, "streak(login, today) >= 1"),
        ("days(login, today) > 2", {"verb": "first", "window": "ever"}, "first(login)"),
    ],
)
def test_any_choice_gives_a_whole_condition(admin, query, changed, text):
    assert act(admin, opened(admin, query), **changed).context["text"] == text


@pytest.mark.parametrize(
    ("query", "edit", "text"),
    [
        ("age = 17", "list:0:", "age IN (17, 17)"),
        ("age IN (1, 2, 3)", "unlist:0:1", "age IN (1, 3)"),
        ("signup IN (today, 2024-03)", "unlist:0:0", "signup = 2024-03"),
        ("NOT age > 3", "replace:0:age BETWEEN 0 AND 9", "NOT age BETWEEN 0 AND 9"),
        ("only(player)", "add-value:0:leader", "only(player, leader)"),
        ("only(player, leader)", "remove-value:0:player", "only(leader)"),
        ("player AND leader", "mode::some", "atleast(2, player, leader)"),
    ],
)
def test_clicks(admin, query, edit, text):
    assert act(admin, opened(admin, query), edit).context["text"] == text


@pytest.mark.parametrize(
    ("query", "changed", "fault"),
    [
        ("age > 1", {"_0": "<b>"}, "“&lt;b&gt;” is not a number"),
        ("age BETWEEN 1 AND 2", {"_0": "3"}, "ends before it starts"),
        ("signup > 2024-01-01", {"_0_date": ""}, "Choose a date"),
        ("did(login, last 5 days)", {"length": "0"}, "whole number from 1"),
    ],
)
def test_a_fault_and_its_typing_move_with_their_line(admin, query, changed, fault):
    moved = act(admin, opened(admin, f"{query} AND player"), "raise:1:", **changed)
    assert re.search(f'id="fault-1"[^>]*>[^<]*{fault}', moved.text)
    assert re.search(f'name="c1[^>]* value="{html.escape(*changed.values())}"', moved.text)
    assert 'id="count"' not in moved.text
    assert act(admin, moved, "remove:1:").context["count"] == 2


def test_typing_redraws_counts_but_no_field(admin):
    response = act(admin, opened(admin, "age > 100"), "typed::", _0="0")
    assert response.context["count"] == 2 and 'id="numbers-0"' in response.text
    assert "<select" not in response.text and 'class="typed"' not in response.text


@pytest.mark.parametrize(
    "query",
    ["city > 3", "gone > 3", "only(loose)", "did(gone)", "snapshot(a)", "holdout(a)", "signup = x"],
)
def test_a_condition_that_cannot_be_counted_is_still_drawn(admin, query):
    give(1, city="Paris")
    tag("loose", 1)
    response = opened(admin, query)
    assert response.context["error"] and 'value="remove:0:"' in response.text


def test_the_picker_offers_every_kind(admin):
    offered = html.unescape(admin.get("/builder/pick/").text)
    for condition in ("age >= 0", "signup BETWEEN", "did(login, last 30 days)", "only(player)"):
        assert f"add::{condition}" in offered
    assert "add-value:0:leader" in admin.get("/builder/pick/", {"group": "roles", "path": 0}).text
