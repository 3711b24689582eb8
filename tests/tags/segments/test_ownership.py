"""Owners, locks and archiving, and what each thing comes from and is used by."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.roles import Actor
from core.errors import Forbidden
from tags.catalogue import conversions, targets
from tags.history import undo
from tags.models import Change, Event, Kind, Segment
from tags.segments import ownership, saved
from tests.helpers import ADMIN, bitsift, give, tag, who

ANN, BOB = (Actor(name, "operator", "page") for name in ("ann", "bob"))


def last():
    return Change.objects.latest("pk").pk


def describe(actor, name, to=None, group=""):
    targets.describe(actor, targets.named(Kind.TAG, name), to or name, group, "")


@pytest.fixture
def mailable(store):
    """Ann's locked segment, on one of Bob's."""
    tag("consent", 1)
    tag("vip", 1, 2)
    saved.put(BOB, "Consenting", "consent")
    return ownership.change(
        ANN, saved.put(ANN, "Mailable", "vip AND segment(Consenting)"), locked=True
    )


CHANGES = {
    "save": lambda by: saved.put(by, "Mailable", "vip"),
    "delete": lambda by: saved.delete(by, saved.named("Mailable")),
    "save what it uses": lambda by: saved.put(by, "Consenting", "ALL"),
    "rename that": lambda by: saved.save(by, "Other", "consent", pk=saved.named("Consenting").pk),
    "unlock": lambda by: ownership.change(by, saved.named("Mailable"), locked=False),
    "archive that": lambda by: ownership.change(by, saved.named("Consenting"), archived=True),
    "undo the lock": lambda by: undo.undo(by, last()),
    "undo its making": lambda by: undo.undo(by, last() - 1),
    "rename a tag": lambda by: describe(by, "consent", "agreed"),
    "convert a tag": lambda by: conversions.convert(
        by, targets.named(Kind.TAG, "consent"), conversions.Wish("choice")
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("allowed", [ANN, ADMIN], ids=["owner", "admin"])
def test_only_its_owner_or_an_admin_gets_past_a_lock(mailable, change, allowed):
    before = last()
    with pytest.raises(Forbidden, match=r"Mailable.*ann"):
        CHANGES[change](BOB)
    assert last() == before and who("segment(Mailable)") == ["1"]
    CHANGES[change](allowed)
    assert last() > before


def test_a_lock_holds_against_undoing_an_earlier_rename_or_conversion(store):
    tag("old", 1)
    give(1, plan="7")
    describe(BOB, "old", "new")
    renamed = last()
    converted = conversions.convert(
        BOB, targets.named(Kind.ATTRIBUTE, "plan"), conversions.Wish("text")
    )[1]
    ownership.change(ANN, saved.put(ANN, "S", "new"), locked=True)
    with pytest.raises(Forbidden):
        undo.undo(BOB, renamed)
    undo.undo(BOB, converted)
    saved.put(ANN, "S", "plan = 7")
    converted = conversions.convert(
        ANN, targets.named(Kind.ATTRIBUTE, "plan"), conversions.Wish("text")
    )[1]
    with pytest.raises(Forbidden):
        undo.undo(BOB, converted)


def test_no_tag_joins_or_leaves_a_group_whose_combination_is_locked(store):
    for name, group in (("a", "g"), ("b", "g"), ("c", ""), ("d", "")):
        tag(name, 1)
        describe(BOB, name, group=group)
    ownership.change(ANN, saved.put(ANN, "S", "only(a) OR d"), locked=True)
    for name, group in (("b", ""), ("c", "G")):
        with pytest.raises(Forbidden):
            describe(BOB, name, group=group)
    describe(BOB, "d", group="other")
    with pytest.raises(Forbidden):
        targets.delete(BOB, targets.named(Kind.TAG, "b"))
    deleted = targets.delete(ANN, targets.named(Kind.TAG, "b")).change
    with pytest.raises(Forbidden):
        undo.undo(BOB, deleted)


def test_an_owner_can_unlock_what_anothers_locked_segment_uses(mailable):
    ownership.change(BOB, saved.put(BOB, "On top", "segment(Mailable)"), locked=True)
    assert not ownership.change(ANN, mailable, locked=False).locked
    with pytest.raises(Forbidden):
        saved.put(ANN, "Mailable", "ALL")


def test_the_route_hands_a_segment_over_and_each_step_can_be_undone(mailable, api, api_as):
    operator = api_as("operator")
    operator.refused(403, "PATCH", "/segments/Mailable", {"owner": "operator-token"})
    assert "may edit" in api.refused(400, "PATCH", "/segments/Mailable", {"owner": "nobody"})
    answer = api.ok("PATCH", "/segments/Mailable", {"owner": "OPERATOR-token", "archived": True})
    assert [answer[f] for f in ("owner", "locked", "archived")] == ["operator-token", True, True]
    handed = last() - 1
    assert operator.ok("PUT", "/segments/Mailable", {"query": "vip"})["count"] == 2
    bitsift("undo", handed)
    assert bitsift("segment") == "Consenting\tbob\nMailable\tann\tlocked\tarchived\n"
    assert bitsift("segment", "mailable", "--no-locked", "--no-archived") == "Mailable\tann\n"
    copy = saved.duplicate(BOB, ownership.change(ANN, mailable, locked=True))
    assert (copy.owner, copy.locked) == ("bob", False)


def test_the_lists_of_mine_unused_and_archived(mailable, admin):
    def listed(show):
        return [each.name for each in admin.get("/segments/", {"show": show}).context["page"]]

    own = saved.put(Actor("admin", "admin", "page"), "Own", "vip")
    assert (listed("mine"), listed("unused")) == (["Own"], [])
    Segment.objects.update(updated_at=timezone.now() - timedelta(31))
    assert listed("unused") == ["Mailable", "Own"]
    saved.pin(own, True)
    admin.post(f"{own.get_absolute_url()}owner/", {"owner": "admin", "archived": "on"})
    assert (listed(""), listed("archived")) == (["Consenting", "Mailable"], ["Own"])
    assert not saved.named("Own").pinned and who("segment(Own)") == ["1", "2"]
    assert "Own" not in admin.get("/builder/pick/?search=own").text


def test_the_pages_say_what_stands_in_the_way(mailable, signed_in):
    operator, used = signed_in("operator"), saved.named("Consenting")
    assert "The locked segment “Mailable” uses" in operator.get(used.get_absolute_url()).text
    dialog = operator.get("/builder/save/", {"q": "ALL", "segment": used.edition}).text
    assert "Ask its owner, ann" in dialog and ">Save<" not in dialog and "as-new" in dialog
    assert "is locked" in operator.post(f"{mailable.get_absolute_url()}columns/").text


def test_a_page_names_who_writes_its_tag_or_event(mailable, admin, api_as, signed_in):
    app = api_as("app")
    app.ok("POST", "/tags/vip/members", {"add": [3]})
    app.ok("POST", "/events/Login", {"events": [{"user": 1}]})
    api_as("operator").ok("POST", "/events/other", {"events": [{"user": 1}]})

    def writers(thing, client=admin):
        page = client.get(thing.get_absolute_url()).text
        return re.findall(r'<p>([\w-]+) <span class="muted small">\w', page)

    assert writers(targets.named(Kind.TAG, "vip")) == ["app-token", "tester"]
    assert writers(Event.objects.get(key="login")) == ["app-token"]
    assert writers(targets.named(Kind.TAG, "vip"), signed_in("viewer")) == []
