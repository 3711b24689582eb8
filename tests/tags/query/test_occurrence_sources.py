"""What conditions on occurrences compile to, and how stored queries keep their names."""

import json
from datetime import date
from fractions import Fraction

import pytest
from django.utils import timezone

from accounts.roles import Actor
from core.errors import Conflict, Forbidden
from tags import changes
from tags.bitmaps.planes import UNIT
from tags.catalogue import targets
from tags.models import Attribute, Event, Property
from tags.query import compiler, tree
from tags.query import occurrence_sources as sources
from tags.query.program import Program
from tags.query.tree import TextTest
from tags.segments import saved, wording
from tags.segments.asked import parse_checked
from tags.store import ids
from tags.store.catalogue import BadQuery, parse, program_for
from tags.store.drafts import Draft
from tests.helpers import ADMIN, declare, give, tag

DAY = date(2024, 3, 1).toordinal()
VIEWER = Actor("reader", "viewer", "page")


def happened(event, *days):
    draft = Draft()
    for day in days:
        draft.happened(event, DAY + day, ids.found(["1"]))
    changes.apply(draft, ADMIN, "imported", name="log")


@pytest.fixture(autouse=True)
def shop(store, monkeypatch):
    monkeypatch.setattr(timezone, "localdate", lambda **zone: date.fromordinal(DAY + 9))
    declare(signup="date")
    give(1, signup="2024-02-28", spend=5, city="Rome")
    tag("vip", 1)
    happened("buy", 0, 1, 2, 5, 9)
    happened("cart", 0)
    buy = Event.objects.get(key="buy")
    for name, holds in {"amount": "number", "category": "text", "email": "text"}.items():
        buy.properties.create(name=name, key=name, holds=holds, personal=name == "email")


def worked_out(text):
    return [each for each in program_for([parse(text)]).sources if hasattr(each, "__dict__")]


def test_whole_days_without_a_filter_read_no_occurrences():
    assert not worked_out("did(buy, next 3 days) OR streak(buy) > 1 OR first(buy, last 9 days)")


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        ("times(buy) > 2.5", [(3, None)]),
        ("times(buy) = 0", [(1, None)]),
        ("times(buy) >= 0", []),
        ("times(buy) = 1.5", []),
        ("times(buy) != 2", [(2, 2)]),
        ("sum(buy.amount) < 50", [(50 * UNIT, None)]),
        ("sum(buy.amount) BETWEEN -1 AND 1", [(None, -UNIT - 1), (UNIT + 1, None)]),
        ("max(buy.amount) < 50", [(None, 50 * UNIT - 1)]),
        ("avg(buy.amount) > 0.0000000005", [(Fraction(1, 2), None)]),
        ("times(buy, 2023-01) > 0", []),
    ],
)
def test_no_source_has_to_hold_users_without_an_occurrence(text, ranges):
    assert [(each.low, each.high) for each in worked_out(text)] == ranges


def test_a_filter_is_resolved():
    [source] = worked_out("did(BUY[Amount > 0.1 AND category != ＳHOES], 2024-03-02..2024-03-06)")
    shoes = sources.TextPasses("category", TextTest.IS, ("shoes",))
    both = (sources.NumberBetween("amount", UNIT // 10 + 1, None), sources.Not(shoes))
    assert source.measure.selection == sources.Selection(
        source.target, (DAY + 1, DAY + 2, DAY + 5), sources.Joined(tree.Joiner.AND, both)
    )


def test_the_second_event_is_read_past_the_window_but_no_further_than_it_can_count():
    [source] = worked_out("followed_by(cart, buy, 24 hours, 2024-03-01)")
    assert source.then.days == (DAY, DAY + 1, DAY + 2)


def test_a_program_survives_json():
    text = """top(2.5%, avg(buy[amount IN (1, 2) XOR ends(category, s)].amount), top(1, spend, vip))
        OR not_followed_by(signup, buy[NOT amount IS SET], 7 days, last 2 hours)
        OR avg(buy[amount < 99999999999999999999].amount) > 0.3333333333"""
    program = program_for([parse(text)])
    back = Program.from_json(json.loads(json.dumps(program.to_json())))
    assert repr(back) == repr(program) and hash(back) == hash(program)


@pytest.mark.parametrize(
    ("text", "position", "said"),
    [
        ("sum(buy.amont) > 1", 9, "no property “amont”. The nearest name is “amount”"),
        ("did(buy[city = Rome], 2020-01)", 9, "outside the brackets"),
        ("did(buy[category > 5])", 9, "holds text"),
        ("did(buy[amount = many])", 9, "not a number"),
        ("did(buy[contains(amount, 5)])", 18, "takes text"),
        ("sum(buy.category) > 1", 9, "takes numbers"),
        ("times(by) > 1", 7, "no event “by”"),
        ("avg(buy.amount) BETWEEN 2 AND 1", 5, "ends before it starts"),
        ("followed_by(spend, buy, 1 day)", 13, "is neither"),
        ("followed_by(cart, signup, 1 day, 2020-01)", 19, "no event “signup”"),
        ("top(1, city)", 8, "holds none"),
        ("top(1, times(buy, 2020-01), vp)", 29, "no tag “vp”"),
        ("top(1, spend, " * 6 + "vip" + ")" * 6, 71, "nest 5 deep"),
    ],
)
def test_an_error_gives_its_position_and_remedy(text, position, said):
    with pytest.raises(BadQuery) as caught:
        worked_out(text)
    assert caught.value.position == position and said in caught.value.reason


def test_the_queries_inside_rankings_count_towards_the_size(monkeypatch):
    monkeypatch.setattr(compiler, "MAX_STEPS", 100)
    worked_out("top(1, spend, days(buy) > 2)")
    with pytest.raises(BadQuery, match="too large"):
        worked_out(" OR ".join(f"top({n}, spend, days(buy) > 2)" for n in range(1, 12)))


def test_renames_reach_events_and_attributes_but_not_properties():
    give(1, amount=3)
    text = (
        "top(1, sum({buy}[amount > 1].amount), top(5, {amount})) OR anniversary({signup}, today)"
        " OR followed_by(date({signup}), {buy}[amount = 1], 1 day) OR days({buy}[amount = 2]) > 1"
    )
    saved.put(ADMIN, "s", text.format(buy="buy", amount="amount", signup="signup"))
    for kind, name in [("event", "buy"), ("attribute", "amount"), ("attribute", "signup")]:
        targets.describe(ADMIN, targets.named(kind, name), f"{name}2", "", "")
    assert saved.named("s").query == text.format(buy="buy2", amount="amount2", signup="signup2")


def test_a_segment_goes_on_starting_at_a_date_when_an_event_takes_its_name():
    saved.put(ADMIN, "s", "not_followed_by(signup, buy, 7 days)")
    happened("signup", 0)
    assert isinstance(worked_out("segment(s)")[0].first, sources.Dates)
    assert isinstance(worked_out("followed_by(signup, buy, 7 days)")[0].first, sources.Selection)
    with pytest.raises(Conflict, match="“s”"):
        targets.delete(ADMIN, targets.named("attribute", "signup"))


@pytest.mark.parametrize(
    "text",
    [
        'did(buy[email = "ann@example.com"])',
        "top(1, distinct(buy.EMAIL))",
        "followed_by(cart, buy[starts(email, ann)], 1 day)",
    ],
)
def test_a_private_property_is_kept_from_viewers(text):
    with pytest.raises(Forbidden, match="is private"):
        parse_checked(VIEWER, text)
    saved.put(ADMIN, "s", f"{text} AND did(buy[amount > 1])")
    shown = wording.query_of(saved.named("s"), sees_private=False)
    assert shown.lower() == "[a condition on buy.email] and did(buy[amount > 1])"
    Property.objects.update(public=True)
    assert parse_checked(VIEWER, text) and wording.is_spelled_out(saved.named("s"), False)


def test_so_is_a_private_attribute_that_a_sequence_starts_at():
    Attribute.objects.filter(key="city").update(personal=True)
    with pytest.raises(Forbidden, match="is private"):
        parse_checked(VIEWER, "followed_by(city, buy, 1 day)")
