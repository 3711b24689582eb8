import itertools
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import Conflict, NotFound
from tags import changes
from tags.bitmaps.bits import SPAN
from tags.campaigns import snapshots
from tags.catalogue import conversions, suppression, tagging, targets
from tags.catalogue.conversions import Wish
from tags.events import recording
from tags.history import undo as undoing
from tags.models import Change, Choice, Hold, Kind, Segment, Tag
from tags.segments import saved as segments
from tags.store import ids, upkeep
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tags.users import records
from tests.helpers import ADMIN, bitsift, give, run_jobs, tag, who
from tests.oracle import Oracle
from tests.tags.store.stored import assert_sound

USERS = ["1", "2", "3", str(SPAN), "ann"]
DAYS = [date(2024, 2, 26), date(2024, 2, 29), date(2024, 3, 1), date(2024, 3, 20)]
ASKED = ["ALL", "t", "city = a", "city = b", "city IS SET", "did(e)", "did(e, 2024-02)"]
ASKED += ["did(e, 2024-02-26..2024-03-03)", *(f"did(e, {day})" for day in DAYS)]


class Step:
    """A write, done to the store once and to a fresh model whenever that is rebuilt."""

    def __init__(self, kind, user_ids, value, day):
        self.kind, self.users, self.value, self.day = kind, user_ids, value, day

    def __repr__(self):
        return f"Step{self.kind, self.users, self.value, self.day}"

    def store(self):
        if self.kind == "send":
            noon = datetime.fromordinal(self.day.toordinal())
            recording.record(ADMIN, "e", [recording.Occurrence(user, noon) for user in self.users])
            return None
        if self.kind == "untag":
            return tagging.edit_members(ADMIN, "t", remove=self.users).change
        if self.kind == "give":
            attributes = {"city": self.value, "n": self.number}
            return records.edit(
                ADMIN, [records.Edit(u, attributes=attributes) for u in self.users]
            ).change
        draft, members = Draft(), ids.assigned(self.users)
        draft.name_users(members)
        draft.retires_others = self.kind == "retire"
        if self.kind in ("tag", "replace"):
            draft.tag("t", add=members)
        if self.kind == "replace":
            draft.clear_others(Kind.TAG, "t")
        if self.kind == "log":
            draft.happened("e", self.day.toordinal(), members)
        return changes.apply(draft, ADMIN, "imported", name="file").change

    def model(self, oracle):
        match self.kind:
            case "send" | "log":
                oracle.happened("e", self.users, self.day)
            case "tag":
                oracle.tag("t", add=self.users)
            case "untag":
                oracle.tag("t", remove=self.users)
            case "replace":
                oracle.tag("t", add=self.users, remove=USERS)
            case "give":
                oracle.give("city", self.users, self.value)
                oracle.give("n", self.users, self.number)
            case "retire":
                oracle.users = set(self.users)

    @property
    def number(self):
        return {"a": Decimal("-1.5"), "b": Decimal(6), None: None}[self.value]


steps = st.builds(
    Step,
    st.sampled_from(["send", "log", "log", "tag", "untag", "replace", "give", "give", "retire"]),
    st.lists(st.sampled_from(USERS), min_size=1, max_size=3, unique=True),
    st.sampled_from(["a", "b", None]),
    st.sampled_from(DAYS),
)


@pytest.mark.parametrize("staged", [False, True])
@settings(max_examples=40)
@given(history=st.lists(steps | st.integers(0, 20), min_size=8, max_size=20))
def test_after_undos_all_is_as_if_those_changes_were_never_made(
    store, monkeypatch, staged, history
):
    monkeypatch.setattr(undoing, "is_large", lambda *_: staged)
    upkeep.empty()
    draft = Draft()
    for kind, name in [("tag", "t"), ("attribute", "city"), ("event", "e")]:
        draft.assignment(kind, name)
    draft.assignment("attribute", "n").holds = "number"
    changes.apply(draft, ADMIN, "users_edited")
    standing = []

    def undo(index):
        undoable = [entry for entry in standing if entry[0]]
        if not undoable:
            return False
        standing.remove(entry := undoable[index % len(undoable)])
        foreseen, done = undoing.preview(entry[0]), undoing.undo(ADMIN, entry[0])
        assert (foreseen.totals, foreseen.effects) == (done.totals, done.effects)
        oracle = Oracle()
        oracle.tags, oracle.events, oracle.attributes = (
            {"t": set()},
            {"e": {}},
            {"city": {}, "n": {}},
        )
        for _, step in standing:
            step.model(oracle)
        assert {q: set(who(q)) for q in ASKED} == {q: oracle.who(parse(q)) for q in ASKED}
        assert set(who("n IN (-1.5, 6)")) == set(who("n IS SET")) == set(who("city IS SET"))
        assert who("n = 6") == who("city = b")
        return True

    for step in history:
        if isinstance(step, int):
            undo(step)
        else:
            standing.append((step.store(), step))
    while undo(len(history) * 7 + len(standing) ** 2):
        pass
    assert_sound()
    assert not Hold.objects.exists()


def test_names_go_with_the_last_change_that_needed_them(store):
    first, second = tag("vip", 1).change, tag("vip", 2).change
    used = tag("used", 1).change
    segments.put(ADMIN, "s", "used")
    give(1, city="Oslo")
    for change in (first, used, give(1, city="PARIS").change):
        undoing.undo(ADMIN, change)
    assert [choice.name for choice in Choice.objects.all()] == ["Oslo"]
    assert who("vip") == ["2"]
    undoing.undo(ADMIN, second)
    assert [tag.name for tag in Tag.objects.all()] == ["used"]


def test_deleting_renaming_and_saving_are_undone(store):
    def undo_last(action):
        undoing.undo(ADMIN, Change.objects.filter(action=action).last().pk)

    tag("vip", 1)
    second = tag("vip", 2).change
    targets.delete(ADMIN, targets.named("tag", "vip"))
    undoing.undo(ADMIN, second)
    undo_last("tag_deleted")
    segments.put(ADMIN, "s", "vip")
    targets.describe(ADMIN, targets.named("tag", "vip"), "top", "Value", "")
    undo_last("renamed")
    undo_last("described")
    segments.put(ADMIN, "s", "NOT vip")
    undo_last("segment_saved")
    segments.delete(ADMIN, Segment.objects.get())
    undo_last("segment_deleted")
    assert who("segment(s)") == ["1"] and Tag.objects.get(key="vip").group == ""


def test_refusals_say_which(store):
    def refusal(number):
        with pytest.raises((Conflict, NotFound)) as caught:
            undoing.undo(ADMIN, number)
        return str(caught.value)

    old, undone = tag("vip", 1).change, tag("vip", 2).change
    Change.objects.filter(pk=old).update(at=timezone.now() - timedelta(31))
    undo = undoing.undo(ADMIN, undone).change
    deleted = targets.delete(ADMIN, Tag.objects.get()).change
    tag("VIP", 3)
    assert "older than the change record" in refusal(old)
    assert "already undone, by tester" in refusal(undone)
    assert "An undo cannot" in refusal(undo)
    assert "taken" in refusal(deleted)
    assert "API" in refusal(recording.record(ADMIN, "e", [recording.Occurrence("1")]).change)
    assert "no change" in refusal(10**30)


def test_the_command_and_the_api_preview_then_undo(api):
    first, second = tag("vip", 1, 2).change, tag("vip", 3).change
    assert "Users who leave: 2" in bitsift("undo", first, "--dry-run")
    assert api.ok("GET", f"/changes/{second}/undo")["effects"][0]["removed"] == 1
    assert who("vip") == ["1", "2", "3"]
    bitsift("undo", first)
    assert api.ok("POST", f"/changes/{second}/undo")["users_removed"] == 1
    assert "already" in api.refused(409, "POST", f"/changes/{second}/undo")


@pytest.mark.parametrize("large", [False, True])
def test_the_history_page_previews_undoes_and_says_who_did(admin, monkeypatch, large):
    monkeypatch.setattr(undoing, "is_large", lambda *_: large)
    url = f"/history/{tag('vip', 1, 2).change}/undo/"
    assert url in admin.get("/history/").text
    assert admin.get(url).context["outcome"].retired == 2
    following = admin.post(url).url
    run_jobs()
    shown = admin.get(following, follow=True).text
    assert "Undone by admin" in shown and url not in shown and who("ALL") == []


def test_a_staged_undo_keeps_like_days_apart(store):
    def log(*pairs):
        draft = Draft()
        draft.name_users(ids.assigned(["1", "2"]))
        for day, (event, user) in itertools.product(days, pairs):
            draft.happened(event, day.toordinal(), ids.found([user]))
        return changes.apply(draft, ADMIN, "imported", name="log").change

    days = [date(2024, 1, 1) + timedelta(n) for n in range(220)]
    log(("login", "1"), ("buy", "2"))
    undoing.undo(ADMIN, log(*itertools.product(["login", "buy"], "12")))
    assert [
        who(f"days({e}) = 220 AND days({o}) = 0")
        for e, o in itertools.permutations(["login", "buy"])
    ] == [["1"], ["2"]]


def test_tagging_an_audience_keeps_nobody_from_leaving(admin):
    tag("vip", 1)
    wrong = tag("vip", 2).change
    tagging.tag_audience(ADMIN, "all", parse("ALL"))
    undoing.undo(ADMIN, wrong)
    assert who("ALL") == ["1"]
    assert [each.size for each in admin.get("/tags/").context["page"]] == [1, 1]


def test_a_segments_save_is_undone_under_todays_names(store):
    tag("a", 1)
    tag("b", 2)
    segments.put(ADMIN, "s", "a")
    segments.put(ADMIN, "s", "b")
    saved = Change.objects.last().pk
    for old, new in ("ax", "by"):
        targets.describe(ADMIN, targets.named("tag", old), new, "", "")
    tag("a", 3)
    undoing.undo(ADMIN, saved)
    assert who("segment(s)") == ["1"]


def test_a_snapshot_that_a_segment_uses_stays(store):
    tag("vip", 1)
    snapshots.take(ADMIN, "May", parse("vip"))
    taken = Change.objects.last().pk
    segments.put(ADMIN, "Unsent", "vip AND NOT snapshot(May)")
    with pytest.raises(Conflict, match="Unsent"):
        undoing.undo(ADMIN, taken)
    assert who("segment(Unsent)") == []


@pytest.mark.parametrize("since", ["removal", "suppression"])
def test_a_conversion_stays_once_its_successor_has_changed(store, since):
    give(1, consent="yes")
    new, change = conversions.convert(ADMIN, targets.named("attribute", "consent"), Wish("tag"))
    if since == "removal":
        tagging.edit_members(ADMIN, "consent", remove=["1"])
    else:
        suppression.mark(ADMIN, new, True)
    with pytest.raises(Conflict, match="changed since"):
        undoing.undo(ADMIN, change)


def test_a_write_never_moves_a_tag_to_another_group(store):
    tag("a", 1)
    Tag.objects.update(group="roles")
    draft = Draft()
    draft.assignment(Kind.TAG, "a").group = "flags"
    with pytest.raises(Conflict, match="roles"):
        changes.apply(draft, ADMIN, "imported", name="file")
