"""A mistyped value must not make everyone match, and a vanished one must not break a segment."""

import importlib

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db import connection

from accounts.roles import Actor
from core.errors import Refusal
from tags.models import Choice, Segment
from tags.segments import saved as segments
from tags.segments.asked import parse_checked
from tags.store.catalogue import BadQuery
from tests.helpers import ADMIN, bitsift, count, give, tag, who


@pytest.fixture(autouse=True)
def data(store):
    give(1, city="Paris", age=30, consent="t")
    give(2, city="Rome", consent="f")
    tag("vip", 1, 3)


def stored(name, query):
    """A segment as release 0.1 would have saved it, with no check of its values."""
    saved = segments.put(ADMIN, name, query.replace("!=", "=").replace("NOT ", ""))
    Segment.objects.filter(pk=saved.pk).update(query=query)
    return Segment.objects.get(pk=saved.pk)


@pytest.mark.parametrize(
    "query",
    [
        "city != Pariss",
        "NOT city IN (Rome, Pariss)",
        "NOT (vip AND (vip OR city = Pariss))",
        "NOT NOT city != Pariss",
        "vip XOR city = Pariss",
        "atleast(1, vip, city != Pariss)",
        "NOT atleast(2, vip, city = Pariss)",
        "NOT segment(Typo)",
        "NOT segment(Outer)",
        "vip XOR segment(Outer)",
    ],
)
def test_it_is_refused_where_it_would_widen(query):
    segments.put(ADMIN, "Typo", "city = Pariss")
    segments.put(ADMIN, "Outer", "vip OR segment(Typo)")
    with pytest.raises(BadQuery, match=r"“Pariss”.*nearest values: “Paris”, “Rome”") as caught:
        parse_checked(Actor.at_shell(), query)
    assert query[caught.value.position - 1 :].startswith(("city", "segment"))
    assert ("“Typo”" in caught.value.reason) == ("segment" in query)


@pytest.mark.parametrize(
    ("query", "users"),
    [
        ("city = Oslo", 0),
        ("city IN (Oslo, Rome)", 1),
        ("NOT city != Oslo", 0),
        ("NOT (vip OR NOT city = Oslo)", 0),
        ("atleast(1, vip, city = Oslo)", 2),
        ("city != ＰＡＲＩＳ", 2),
        ("age != 99", 3),
    ],
)
def test_elsewhere_it_matches_nobody(query, users):
    assert int(bitsift("count", query)) == users


def test_false_is_not_f():
    with pytest.raises(CommandError, match=r"“false”.*“f”, “t”"):
        bitsift("count", "consent != false")


@pytest.mark.parametrize(
    ("method", "route", "more"),
    [
        ("POST", "/count", {}),
        ("POST", "/members", {}),
        ("POST", "/check", {"ids": ["1"]}),
        ("POST", "/profile", {}),
        ("POST", "/explain", {"user": "1"}),
        ("POST", "/snapshots", {"name": "s"}),
        ("PUT", "/segments/New", {}),
        ("GET", "/rooms/r/board?query=city!%3DPariss", None),
    ],
)
def test_every_route_refuses_it(api, method, route, more):
    api.ok("POST", "/rooms/r/events", {"events": [{"type": "enter", "user": "1"}]})
    body = None if more is None else {"query": "city != Pariss", **more}
    assert "never had" in api.refused(400, method, route, body)


@pytest.mark.parametrize(
    "url",
    [
        *(f"/builder/{page}?q=" for page in ("", "save/", "tag/", "profile/", "overlap/", "why/")),
        "/builder/overlap/?q=vip&with=",
        "/exports/new/?q=",
        "/builder/snapshot/?q=",
    ],
)
def test_every_page_refuses_it(admin, url):
    assert "has never had the value" in admin.get(f"{url}city!%3DPariss").text


def test_an_export_refuses_it():
    with pytest.raises(CommandError, match="never had"):
        bitsift("export", "city != Pariss")


def test_a_segment_that_another_negates_cannot_gain_one():
    segments.put(ADMIN, "Refused", "city = Rome")
    segments.put(ADMIN, "Either", "segment(Refused) OR vip")
    segments.put(ADMIN, "Mailable", "NOT segment(Either)")
    with pytest.raises(Refusal, match=r"“Mailable”.*“Romee”"):
        segments.put(ADMIN, "Refused", "city = Romee")
    assert who("segment(Refused)") == ["2"]


def test_saving_a_value_does_not_make_it_known():
    segments.put(ADMIN, "Typo", "city = Pariss")
    with pytest.raises(BadQuery):
        segments.put(ADMIN, "Typo", "city != Pariss")


@pytest.mark.parametrize("how", ["edit", "undo", "erasure"])
def test_segments_outlive_a_values_last_user(how, api, tmp_path):
    (tmp_path / "a.csv").write_text("id,city\n3,Oslo\n")
    bitsift("import", tmp_path / "a.csv")
    change = apps.get_model("tags.Change").objects.latest("pk").pk
    segments.put(ADMIN, "There", "city = Oslo")
    segments.put(ADMIN, "Away", "city != Oslo")
    if how == "edit":
        give(3, city="Rome")
    elif how == "undo":
        bitsift("undo", change)
    else:
        api.ok("POST", "/erasures", {"ids": ["3"]})
    for query in ("segment(Away)", "NOT segment(There)", "city != Oslo"):
        assert int(bitsift("count", query)) == count("ALL")


def test_an_old_segment_is_counted_opened_and_saved(admin):
    old = stored("Old", "city != Gone")
    assert bitsift("count", "segment(Old) AND vip").strip() == "2"
    assert not Choice.objects.filter(key="gone").exists()
    with pytest.raises(CommandError, match="never had"):
        bitsift("count", "city != Gone")

    shown = admin.get(old.get_absolute_url())
    assert shown.context["count"] == 3 and "never had the value “Gone”" in shown.text
    assert admin.get("/builder/tag/", {"q": old.query}).context["count"] == 3
    opened = admin.get("/builder/", {"q": f"{old.query} AND vip", "segment": old.edition})
    assert opened.context["count"] == 2 and opened.context["lines"].children[0].unknown == ["Gone"]
    assert segments.duplicate(ADMIN, old).query == old.query
    assert segments.put(ADMIN, "Old", f"{old.query} AND vip").revision == 2
    with pytest.raises(BadQuery, match="Pariss"):
        segments.put(ADMIN, "Old", f"{old.query} AND city != Pariss")


def test_the_upgrade_respells_a_no_that_excluded_nobody():
    stored("Refused", "consent = no")
    stored("Nobody", "consent = true")
    stored("Direct", "consent != FALSE AND city != Gone")
    stored("Through", "NOT segment(Refused)")
    migration = importlib.import_module("tags.migrations.0010_respell_yes_and_no")
    for _twice in range(2):
        migration.respell(apps, connection.schema_editor())
    assert dict(Segment.objects.values_list("name", "query")) == {
        "Refused": "consent = f",
        "Nobody": "consent = true",
        "Direct": "consent != f AND city != Gone",
        "Through": "NOT segment(Refused)",
    }
    assert who("segment(Direct)") == who("segment(Through)") == ["1", "3"]
    assert segments.named("Direct").definitions.first().query == "consent != f AND city != Gone"
