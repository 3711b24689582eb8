"""Deleting, hiding and accepting an event's properties."""

from collections import Counter
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from django.core.management import CommandError

from core import stored_data
from core.errors import Conflict
from tags import changes
from tags.bitmaps.bits import SPAN
from tags.events import property_admin
from tags.events.recording import Occurrence
from tags.history import entries, undo
from tags.models import Change, Event, Property
from tags.segments import saved
from tags.store import folding
from tags.store.stripping import Stripper
from tests.helpers import ADMIN, bitsift, direct, who
from tests.tags.events.test_histories import History
from tests.tags.events.writes import load, log_draft, send
from tests.tags.store import stored

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
ROUTE = "/events/buy/properties/item"


@pytest.fixture(autouse=True)
def sound_afterwards(store):
    yield
    stored.assert_sound()
    assert list(stored_data.faults()) == []


def row(user="1", key=None, **held):
    return Occurrence(user, NOON, key, {"amount": 5} | held)


def item():
    return Property.objects.get(key="item")


def test_it_goes_from_rows_tails_and_the_record(api):
    first = load("buy", row(item="zq-a"), row(item="zq-b"), row("2", "k", item="zq-c")).change
    second = load("buy", row("2", "k", item="zq-d", amount=7)).change
    send("buy", row(item="zq-e"), row(item="zq-f"), row("3"))
    assert api.ok("GET", ROUTE).items() >= {"occurrences": 5, "users": 2, "segments": []}.items()
    send("buy", row("4", item="zq-g"))
    change = api.ok("DELETE", ROUTE)["change"]
    assert "zq-" not in stored.all_rows()
    assert who("times(buy) = 4 AND sum(buy.amount) = 20") == ["1"]
    assert "no property" in api.refused(400, "POST", "/count", {"query": "did(buy[item = a])"})
    assert "for good" in api.refused(409, "POST", f"/changes/{change}/undo")
    api.refused(404, "DELETE", ROUTE)

    again = load("buy", row(item="zq-a"), row(item="zq-b")).change
    send("buy", row("4", item="zq-h"))
    assert who("times(buy) = 4") == ["1"] and "zq-" not in stored.all_rows()
    undo.undo(ADMIN, second)
    assert who("sum(buy.amount) = 5") == ["2", "3"]
    for number in (again, first):
        undo.undo(ADMIN, number)
    assert who("times(buy) = 2") == ["1", "4"] and who("did(buy)") == ["1", "3", "4"]


def test_a_log_whose_rows_became_copies_can_be_imported_again_after_an_undo():
    first = load("buy", row(item="a")).change
    load("buy", row(item="b"), row(item="c"))
    property_admin.delete(ADMIN, item())
    undo.undo(ADMIN, first)
    for copies in (2, 3):
        load("buy", *[row()] * copies)
        assert who(f"times(buy) = {copies}") == ["1"]


class Varied(History):
    stripped = False

    def some(self):
        def varied(each):
            return each._replace(properties=each.properties | {"item": self.random.choice("ab")})

        return list(map(varied, super().some()))

    def occurrences(self):
        found = Counter()
        for (*rest, held), times in super().occurrences().items():
            found[*rest, frozenset(p for p in held if p[0] != "item" or not self.stripped)] += times
        return found


@pytest.mark.parametrize("seed", range(3))
def test_after_any_history_each_undo_is_as_it_would_have_been(seed):
    direct([1])
    history = Varied(seed)
    for step in [history.send, *[history.load] * 3] * 3:
        step()
    property_admin.delete(ADMIN, item())
    history.stripped = True
    while history.undoable:
        history.check()
        history.take_back()
    history.check()


def test_what_is_written_while_it_is_staged_loses_it_too():
    direct([1])
    load("buy", row(item="zq-a"), row(str(SPAN), item="zq-b"))
    late, stage = log_draft("buy", row("5", item="zq-z")), Stripper.stage

    def overtaken(stripper):
        stage(stripper)
        load("buy", row(item="zq-c"))
        send("buy", row("2", item="zq-d"))

    with patch.object(Stripper, "stage", overtaken):
        property_admin.delete(ADMIN, item())
    with pytest.raises(Conflict, match="Try again"):
        changes.apply(late, ADMIN, "imported", name="log.csv")
    assert who("times(buy) = 2") == ["1"] and len(who("did(buy)")) == 3
    assert "zq-" not in stored.all_rows()


def test_a_deletion_that_fails_changes_nothing():
    load("buy", row(item="a"))
    before = stored.everything()
    with patch.object(changes, "record", side_effect=OSError), pytest.raises(OSError):
        property_admin.delete(ADMIN, item())
    assert stored.everything() == before and who("did(buy[item = a])") == ["1"]


@pytest.mark.parametrize(
    "query",
    ["did(buy[ITEM = a])", "top(1, distinct(buy.item))", "followed_by(buy, buy[item = a], 1 day)"],
)
def test_a_segment_keeps_it(api, admin, query):
    change = load("buy", row(item="a")).change
    saved.save(ADMIN, "s", query)
    saved.save(ADMIN, "other", "sum(buy.amount) > 1")
    assert "segments: “s”." in api.refused(409, "DELETE", ROUTE)
    assert "cannot be deleted" in admin.get(f"/activity/properties/{item().pk}/delete/").text
    undo.undo(ADMIN, change)
    assert who("segment(s) OR segment(other)") == []


def test_accepting_it_again_as_another_kind(api):
    send("buy", row(item="1"))
    api.ok("PATCH", ROUTE, {"private": True})
    assert "Delete it first" in api.refused(409, "PATCH", ROUTE, {"accept": "number"})
    bitsift("property", "buy", "item", "delete")
    assert bitsift("property", "buy") == "amount\tnumber\tpublic\nitem\ttext\tdeleted\n"
    assert api.ok("PATCH", ROUTE, {"accept": "number"})["private"]
    assert bitsift("property", "buy", "item", "accept-number") == ""
    send("buy", row(item="2"))
    assert who("sum(buy.item) = 2") == ["1"]
    assert len({entries.sentence(change) for change in Change.objects.all()}) == 4


def test_a_dry_run_only_counts():
    send("buy", row(item="a"), row(item="b"))
    said = bitsift("property", "buy", "item", "delete", "--dry-run")
    assert said == "Occurrences that lose it: 2. Their users: 1.\n"
    with pytest.raises(CommandError, match="only with delete"):
        bitsift("property", "buy", "item", "private", "--dry-run")
    assert bitsift("property", "buy", "item") == "item\ttext\tpublic\n"


def test_privacy_takes_effect_at_once_and_can_be_undone(api_as):
    send("buy", row(item="a"))
    viewer, asked = api_as("viewer"), {"query": "did(buy[item = a])"}
    viewer.ok("POST", "/count", asked)
    change = bitsift("property", "buy", "item", "private")
    assert "“buy.item” is private" in viewer.refused(403, "POST", "/count", asked)
    assert [each["private"] for each in viewer.ok("GET", "/events/buy")["properties"]] == [0, 1]
    undo.undo(ADMIN, int(change))
    viewer.ok("POST", "/count", asked)


def test_it_stays_private_when_its_import_is_undone_and_made_again():
    change = load("buy", row(item="a")).change
    send("buy", row())
    property_admin.mark(ADMIN, item(), True)
    undo.undo(ADMIN, change)
    load("buy", row(item="a"))
    assert item().is_private


def test_contact_details_that_come_later_make_it_private():
    send("buy", row(login="guest", line="none", to="self", item="shoes", shown="none"))
    for hidden in (True, False):
        property_admin.mark(ADMIN, Property.objects.get(key="shown"), hidden)
    send("buy", row(login="ann@example.org", line="+44 20 7946 0001", shown="bo@example.org"))
    for first in ("John", "Mary", "David", "Anna", "Peter", "James", "Paul", "Sarah", "Tom", "Ed"):
        send("buy", row(to=f"{first} Smith", item="size 7 @ half price"))
    folding.fold()
    stored_data.expire()
    assert {each.key for each in Property.objects.all() if each.is_private} == {
        "login",
        "line",
        "to",
    }


def test_the_pages(admin, signed_in):
    send("buy", row(**{"<b>item": "a"}), row("2", **{"<b>item": "b"}))
    page, pk = Event.objects.get().get_absolute_url(), Property.objects.get(holds="text").pk
    assert (
        "2 users</strong> will lose"
        in admin.get(f"/catalogue/{Event.objects.get().pk}/delete/").text
    )
    shown = signed_in("viewer").get(page).text
    assert "&lt;b&gt;item" in shown and "/activity/properties/" not in shown
    dialogs = f"/activity/properties/{pk}"
    assert "Make public" in admin.post(f"{dialogs}/privacy/", follow=True).text
    assert "<dd>2</dd>" in admin.get(f"{dialogs}/delete/").text
    assert "Accept again" in admin.post(f"{dialogs}/delete/", follow=True).text
    assert admin.post(f"{dialogs}/delete/").status_code == 404
    assert (
        "Deleted, and" not in admin.post(f"{dialogs}/accept/", {"holds": "text"}, follow=True).text
    )
