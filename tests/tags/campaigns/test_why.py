from datetime import datetime, time, timedelta

import pytest
from django.utils import timezone

from core import stored_data
from core.errors import Refusal
from tags.campaigns import snapshots, why
from tags.catalogue import suppression, targets
from tags.events import credits, recording
from tags.history import undo
from tags.models import Change, Target
from tags.query.printer import to_text
from tags.segments import saved
from tags.store import days
from tags.store.catalogue import parse
from tags.users import records
from tests.helpers import ADMIN, give, tag, who
from tests.tags.campaigns.conftest import keep_only


def explained(query, user):
    return why.explain(parse(query), str(user))


def fact(query, user):
    [line] = explained(query, user).lines
    [found] = line.facts
    return found


def ago(count):
    return days.today() - timedelta(count)


def test_every_line_agrees_with_plain_sets(crowd):
    saved.put(ADMIN, "good", "paid AND NOT lapsed")
    query = "NOT segment(good) AND (vip XOR city != Paris) AND atleast(1, age >= 40, rare)"
    for user in sorted(crowd.users)[::400]:
        has = {name: user in members for name, members in crowd.tags.items()}
        good, elsewhere = has["paid"] and not has["lapsed"], crowd.city.get(user) != "Paris"
        older = crowd.age.get(user, 0) >= 40
        one, some = has["vip"] != elsewhere, older or has["rare"]
        member = not good and one and some
        found = explained(query, user)
        assert found.standing == ("member" if member else "outside")
        assert [(line.depth, line.passed) for line in found.lines] == [
            (0, member),
            *[(1, not good), (2, good), (3, has["paid"]), (3, not has["lapsed"])],
            *[(1, one), (2, has["vip"]), (2, elsewhere)],
            *[(1, some), (2, older), (2, has["rare"])],
        ]
        assert found.lines[7].facts[0].value == crowd.city.get(user, "No value")
        assert found.lines[9].facts[0].value == str(crowd.age.get(user, "No value"))


def test_what_keeps_a_user_out_is_the_line_that_fails(store):
    tag("banned", 1)
    tag("out", 2)
    lines = explained("NOT (banned OR out)", 1).lines
    assert [(line.words or line.text, line.passed) for line in lines] == [
        ("All of", False),
        ("NOT banned", False),
        ("NOT out", True),
    ]


def test_a_diamond_of_segments_is_spelled_out_once(store, monkeypatch):
    tag("vip", 1)
    saved.put(ADMIN, "s0", "vip")
    for level in range(1, 31):
        saved.put(ADMIN, f"s{level}", f"segment(s{level - 1}) AND segment(S{level - 1})")
    lines = explained("segment(s30)", 1).lines
    assert len(lines) == 92 and all(line.passed for line in lines)
    assert to_text(lines[lines[-1].spelled_at].query) == 'segment("s29")'
    monkeypatch.setattr(why, "MOST_LINES", 10)
    lines = explained("segment(s30)", 1).lines
    assert len(lines) < 20 and any(line.cut_short and line.passed for line in lines)


def test_the_last_change_to_write_this_user_is_named(store, monkeypatch):
    first, second = give(1, spend=5).change, give(1, spend=-70).change
    give(2, spend=9)
    found = fact("spend > 0", 1)
    assert (found.value, found.origin.change.pk) == ("-70", second)
    undo.undo(ADMIN, second)
    found = fact("spend > 0", 1)
    assert (found.value, found.origin.change.pk) == ("5", first)
    monkeypatch.setattr(why, "MOST_CHANGES", 1)
    assert "no more were searched" in fact("spend > 0", 1).origin.words

    tag("vip", 1)
    assert fact("vip", 2).origin == why.Origin("Never set for this user.")
    removal = records.edit(ADMIN, [records.Edit("1", remove_tags=["vip"])]).change
    found = fact("NOT vip", 1)
    assert (found.value, found.origin.change.pk) == ("Does not have “vip”", removal)


def test_what_is_older_than_the_record_is_said_to_be(store):
    tag("vip", 1)
    tag("other", 2)
    credits.to_user(ADMIN, sent("login", 2, 0), ago(50), "1")
    Change.objects.update(at=timezone.now() - timedelta(40))
    Target.objects.update(created_at=timezone.now() - timedelta(40))
    stored_data.expire()
    assert "Set before the change record" in fact("vip", 1).origin.words
    assert "Not changed in the 30 days" in fact("vip", 2).origin.words
    assert "events API, or before the change record" in fact("did(login)", 1).origin.words
    assert "events API, which" in fact("did(login)", 2).origin.words


def sent(event, user, *days_ago):
    times = [datetime.combine(ago(count), time(12)) for count in days_ago]
    recording.record(ADMIN, event, [recording.Occurrence(str(user), at) for at in times])
    return targets.named("event", event)


def test_events_show_days_streaks_and_ends(store):
    credits.to_user(ADMIN, sent("login", 1, 20, 9, 8, 7, 3), ago(2), "1")
    credit = Change.objects.latest("pk").pk
    tag("vip", 2)
    said = {
        "days(login, last 10 days) > 9": f"On 5 days, latest on {ago(2)}",
        "streak(login) >= 2": f"Longest streak 3 days, from {ago(9)} to {ago(7)}",
        "streak(login, last 9 days) >= 2": f"Longest streak 2 days, from {ago(3)} to {ago(2)}",
        "streak(login, today-25..today-15) >= 1": f"Longest streak 1 day, on {ago(20)}",
        "did(login, today-3)": f"On 1 day, {ago(3)}",
        "did(login, today)": f"On no day of the window. Last did it on {ago(2)}",
        "first(login, today)": f"First did it on {ago(20)}",
        "latest(login, today)": f"Last did it on {ago(2)}",
    }
    assert {query: fact(query, 1).value for query in said} == said
    assert fact("latest(login)", 1).origin.change.pk == credit
    assert "events API" in fact("first(login)", 1).origin.words
    assert fact("did(login)", 2).value == "Never did it"


def test_snapshots_and_groups(store):
    tag("player", 1, 2)
    tag("leader", 1)
    for name in ("player", "leader"):
        targets.describe(ADMIN, targets.named("tag", name), name, "roles", "")
    [line] = explained("only(player)", 1).lines
    assert not line.passed and [f.value for f in line.facts] == ["Has “player”", "Has “leader”"]
    snapshots.take(ADMIN, "May", parse("player"), 1, 1)
    tag("late", 3)
    asked = [*who("snapshot(May)"), *who("holdout(May)"), 3]
    values = [fact("snapshot(May)", user).value for user in asked]
    assert values == ["In the snapshot", "In the holdout", "Was not drawn"]


def test_suppressed_retired_and_unknown(store):
    tag("vip", 1, 2, "ann")
    tag("out", 1)
    records.edit(ADMIN, [records.Edit("bare")])
    undo.undo(ADMIN, tag("vip", "undone").change)
    suppression.mark(ADMIN, targets.named("tag", "out"), True)
    keep_only([1, 2])
    assert [t.name for t in explained("vip", 1).suppressed_by] == ["out"]
    assert not explained("vip", 2).suppressed_by
    standings = [explained("vip", user).standing for user in (1, "ann", "bare", "undone", "bob", 7)]
    assert standings == ["member", "retired", "retired", "unknown", "unknown", "unknown"]
    with pytest.raises(Refusal, match="no tag"):
        explained("vap", "bob")
