"""Every condition on occurrences gives what plain Python gives, on every engine."""

import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from tags import changes
from tags.bitmaps.bits import SPAN
from tags.events.recording import Occurrence
from tags.exports.pinned_audience import PinnedAudience
from tags.history import undo
from tags.query import measuring, tree
from tags.query.printer import to_text
from tags.segments import audiences
from tags.store import folding, ids
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tests import strategies
from tests.helpers import ADMIN, declare, direct, give, tag, who
from tests.oracle import Oracle, number_ends
from tests.tags.events import writes

USERS = ["0", "1", "2", "3", str(SPAN - 1), str(SPAN), str(SPAN + 1), "ann", "bo"]
EVENTS = ["buy", "cart"]
SMALL = ["0", "1", "-1", "0.1", "0.2", "0.3", "0.000000001", "9.99", "50", "9000000000"]
PRICES = ["0", "1", "-1", "0.1", "0.2", "0.3", "9.99", "50"]
HUGE = ["999999999999999999.999999999", "-999999999999999999"]
ASKED = [*SMALL, *HUGE, "0.15", "0.0000000005", "18000000000", "1999999999999999999.999999998"]
TEXTS = ["shoes", "Shoes", "books", "ＢＯＯＫＳ", "鞋"]
# The clocks change on the fourth day of each, once at midnight.
SEASONS = [
    ("Europe/Paris", date(2024, 3, 28)),
    ("America/New_York", date(2020, 10, 29)),
    ("America/Sao_Paulo", date(2018, 11, 1)),
]


class Shop:
    """Makes each write both to the store and to the oracle."""

    def __init__(self, zone, start, monkeypatch, seed):
        self.random, self.oracle = random.Random(seed), Oracle()
        self.days = [start + timedelta(n) for n in range(8)]
        oracle = self.oracle
        oracle.zone, oracle.today = ZoneInfo(zone), self.days[-2]
        oracle.now = datetime.combine(oracle.today, time(12), oracle.zone).astimezone(UTC)
        oracle.ordered = {"spend": number_ends, "signup": oracle.day_ends}
        monkeypatch.setattr(timezone, "now", lambda: oracle.now)
        monkeypatch.setattr(timezone, "localdate", lambda **zone: oracle.today)
        direct([1])
        declare(signup="date", spend="number")
        tag("vip", *USERS[::2])
        oracle.tag("vip", USERS[::2])
        for user in USERS:
            signup = self.random.choice([*self.days, date(1, 1, 2), date(9999, 12, 1)])
            spend = Decimal(self.random.choice(SMALL + HUGE))
            give(user, signup=str(signup), spend=spend)
            oracle.give("signup", [user], signup)
            oracle.give("spend", [user], spend)
        for event in EVENTS:
            every = [{"amount": Decimal(1), "kind": text} for text in TEXTS]
            self.send(event, [Occurrence("0", self.days[0], None, each) for each in every])

    def some(self, amounts, keys):
        pick, found = self.random.choice, []
        for key in keys:
            at = day = pick(self.days)
            if pick([0, 1, 1, 1]):
                clock = pick([time(0), time(0, 1), time(1, 30), time(11, 30), time(12), time(23)])
                at = datetime.combine(day, clock, self.oracle.zone).astimezone(UTC)
            held = {"amount": Decimal(pick(amounts)), "kind": pick(TEXTS)}
            held = {name: value for name, value in held.items() if pick([0, 1, 1, 1])}
            found.append(Occurrence(pick(USERS), at, key, held))
        return found

    def send(self, event, sent):
        writes.send(event, *sent)
        self.note(event, sent)

    def note(self, event, sent):
        for each in sent:
            self.oracle.occurred(event, each.user, each.at, each.properties, each.key)

    def trade(self, amounts):
        """A log that comes twice, one that is undone, corrections, a tail and bare days."""
        for event in EVENTS:
            log = self.some(amounts, [f"k{n}" for n in self.random.sample(range(40), 25)])
            # Or it could be taken for an equal row without a key, which it would replace.
            log = [each._replace(properties={**each.properties, "via": "log"}) for each in log]
            writes.load(event, *log)
            writes.load(event, *log)
            self.note(event, log)
            mistake = writes.load(event, *self.some(amounts, ["k1", "k2", None, None]))
            undo.undo(ADMIN, mistake.change)
            self.send(event, self.some(amounts, ["k3", None]))
            folding.fold()
            self.send(event, self.some(amounts, [None] * 8))
            draft, day, users = Draft(), self.random.choice(self.days), self.random.sample(USERS, 4)
            draft.happened(event, day.toordinal(), ids.found(users))
            changes.apply(draft, ADMIN, "imported", name="list")
            self.oracle.happened(event, users, day)

    def conditions(self):
        events, amount, kind = st.sampled_from(EVENTS), st.just("amount"), st.just("kind")
        days = st.sampled_from([*map(str, self.days), "today", "today-2"])
        windows = strategies.windows(days, self.oracle.day_ends)
        numbers, needles = st.sampled_from(ASKED), st.sampled_from(["s", "OO", "鞋", "x"])
        filters = strategies.filters(amount, numbers, kind, st.sampled_from(TEXTS), needles)
        amounts = strategies.tests(numbers, Decimal)
        measures = strategies.measures(events, windows, filters, amount, kind, amounts)
        sequences = strategies.sequences(events, windows, filters, st.just("signup"))
        among = st.just(tree.HasTag("vip")) | measures | sequences
        return measures | sequences | strategies.rankings(measures, st.just("spend"), among)

    def agree(self, examples):
        @settings(max_examples=examples)
        @given(self.conditions(), st.sampled_from([*USERS, "nobody"]))
        def check(condition, user):
            query, expected = parse(to_text(condition)), self.oracle.who(condition)
            assert set(ids.ids_at(audiences.members(query).positions())) == expected
            assert audiences.count(query) == len(expected)
            assert audiences.check(query, [user]) == [user in expected]
            assert audiences.check(query, [user, "0"]) == [user in expected, "0" in expected]

        check()


@pytest.fixture
def shop(store, settings, monkeypatch, request):
    def opened(zone, start):
        settings.BITSIFT_TIME_ZONE = zone
        return Shop(zone, start, monkeypatch, request.node.name)

    return opened


@pytest.mark.parametrize(("zone", "start"), SEASONS)
def test_through_a_change_of_the_clocks(shop, zone, start):
    shop = shop(zone, start)
    for amounts in (SMALL, SMALL + HUGE):
        shop.trade(amounts)
        shop.agree(150)


@pytest.mark.parametrize(("zone", "start"), SEASONS[::2])
def test_every_order_of_steps(shop, zone, start):
    shop = shop(zone, start)
    shop.trade(SMALL)
    for size, within in [(2, "12 hours"), (2, "1 day"), (3, "2 days")]:
        for first, *steps in product(["date(signup)", *EVENTS], *[EVENTS] * size):
            for word in ("followed_by", "not_followed_by"):
                text = f"{word}({first}, {', '.join(steps)}, {within}, {start}..today-3)"
                assert set(who(text)) == shop.oracle.who(parse(text)), text


def test_a_long_window_is_worked_through_in_bands(store):
    oracle, pick = Oracle(), random.Random(0).randrange
    start = datetime(2024, 1, 1, tzinfo=UTC)
    for event in EVENTS:
        moments = [start + timedelta(hours=pick(130 * 24)) for _ in range(1500)]
        sent = [Occurrence(str(pick(400)), at if pick(4) else at.date()) for at in moments]
        writes.send(event, *sent)
        for each in sent:
            oracle.occurred(event, each.user, each.at)
    oracle.now = timezone.now()
    for steps in ("cart, buy, 47 hours", "cart, buy, 4 days", "cart, buy, cart, 4 days"):
        for word in ("followed_by", "not_followed_by"):
            text = f"{word}({steps})"
            assert set(who(text)) == oracle.who(parse(text)) != set(), text


def test_a_day_without_a_time_takes_no_chain_back_in_time(store):
    day = date(2024, 3, 1)
    writes.send("view", *(Occurrence(user, datetime.combine(day, time(15))) for user in "12"))
    writes.send("login", Occurrence("1", day), Occurrence("2", day))
    hours = {"1": time(10), "2": time(16)}
    writes.send("buy", *(Occurrence(user, datetime.combine(day, at)) for user, at in hours.items()))
    assert who("followed_by(view, login, buy, 1 day)") == ["2"]
    assert who("followed_by(login, view, login, 1 day)") == []


def test_on_each_engine(engine, shop):
    shop = shop(*SEASONS[0])
    shop.trade(SMALL + HUGE)
    shop.agree(40)


@pytest.mark.parametrize("signs", [(1, 0), (-1, 0), (1, -1), (0, 0)])
def test_sums_of_cents_that_pass_32_bits(store, monkeypatch, signs):
    monkeypatch.setattr(measuring, "_SLOTS_FROM", 0)
    amounts = {"1": signs[0] * 20_000_000, "2": signs[1] * 20_000_000, "3": Decimal("0.01")}
    sent = [Occurrence(u, date(2024, 3, 1), None, {"paid": n}) for u, n in amounts.items()]
    writes.send("buy", *sent, *sent)
    for user, amount in amounts.items():
        assert user in who(f"sum(buy.paid) = {2 * amount}")
    assert who("sum(buy.paid) > 0.015 AND sum(buy.paid) < 0.025") == ["3"]
    assert "3" not in who("sum(buy.paid) >= 0.021")


@pytest.mark.parametrize(
    "amounts", [PRICES, SMALL, SMALL + HUGE], ids=["in cents", "in 64 bits", "beyond"]
)
def test_with_a_slot_for_every_user(shop, monkeypatch, amounts):
    monkeypatch.setattr(measuring, "_SLOTS_FROM", 0)
    shop = shop(*SEASONS[0])
    shop.trade(amounts)
    shop.agree(40)


def test_the_next_write_and_the_passing_of_time_are_counted(store, monkeypatch):
    noon = timezone.now()
    writes.send("cart", Occurrence("1", noon - timedelta(minutes=50), None, {}))
    writes.send("buy", Occurrence("2", noon, "a", {"amount": Decimal(5)}))
    left, spent = "not_followed_by(cart, buy, 1 hours)", "sum(buy.amount) > 5"
    assert who(left) == who(spent) == []
    pinned = PinnedAudience.pin(parse(left), [])

    monkeypatch.setattr(timezone, "now", lambda: noon + timedelta(minutes=11))
    writes.send("buy", Occurrence("2", noon, "b", {"amount": Decimal("0.01")}))
    assert (who(left), who(spent), pinned.count) == (["1"], ["2"], 0)
    writes.send("buy", Occurrence("2", noon, "b", {"amount": Decimal(0)}))
    assert who(spent) == []


def test_averages_that_a_float_cannot_tell_apart(store):
    big = Decimal("999999999999999999")
    amounts = {"1": [big, big, big - 1], "2": [big, big - 1], "3": [big], "4": [big, big]}
    for user, some in amounts.items():
        writes.send("buy", *(Occurrence(user, None, None, {"amount": each}) for each in some))
    assert who("top(1, avg(buy.amount))") == ["3", "4"]
    assert who("top(3, avg(buy.amount))") == ["1", "3", "4"]
    assert who("avg(buy.amount) <= 999999999999999998.5") == ["2"]
