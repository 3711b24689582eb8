import math
import re
import statistics
from decimal import Decimal
from urllib.parse import urlencode

import numpy as np
import pytest

from tags.bitmaps.bits import SPAN
from tags.campaigns import snapshots
from tags.campaigns.means import Means, Sample, t_95
from tags.events.recording import Occurrence
from tags.store.catalogue import parse
from tests.helpers import ADMIN, direct, tag, who
from tests.tags.events import writes


def sample(numbers):
    return Sample.of(np.array([n for n in numbers if n], np.int64), len(numbers))


def test_t_has_its_tabled_values():
    tabled = {1: 12.706, 2: 4.303, 5: 2.571, 10: 2.228, 30: 2.042, 100: 1.984, 10**9: 1.960}
    assert {freedom: round(t_95(freedom), 3) for freedom in tabled} == tabled


@pytest.mark.parametrize(
    ("one", "other"),
    [([0, 0, 3, 9, 4, 1], [0, 70, 0, 25, 2, 0]), ([0, 50, 90, 0, 0, 7, 0, 31], [1, 0, 2])],
)
def test_the_interval_is_the_wider_of_welchs_and_students(one, other):
    (n, m), (v, w) = map(len, (one, other)), map(statistics.variance, (one, other))
    freedom = (v / n + w / m) ** 2 / (v**2 / (n**2 * (n - 1)) + w**2 / (m**2 * (m - 1)))
    welch = t_95(freedom) * math.sqrt(v / n + w / m)
    pooled = ((n - 1) * v + (m - 1) * w) / (n + m - 2)
    reach = max(welch, t_95(n + m - 2) * math.sqrt(pooled * (1 / n + 1 / m)))
    gap = statistics.mean(one) - statistics.mean(other)
    found = Means(sample(one[:2]) + sample(one[2:]), sample(other))
    assert found.interval == pytest.approx((gap - reach, gap + reach))


@pytest.mark.parametrize("held", [50, 500, 5000])
def test_a_campaign_that_does_nothing_seldom_looks_clear(held):
    random = np.random.default_rng(held)

    def group(users):
        return Sample.of(random.lognormal(8, 1, random.binomial(users, 0.02)).astype(int), users)

    assert sum(abs(Means(group(10_000), group(held)).direction) for _ in range(500)) < 30


@pytest.fixture
def page(store):
    direct([1])
    tag("vip", *range(100), *range(SPAN, SPAN + 100), *(f"u{n}" for n in range(100)))
    return snapshots.take(ADMIN, "May", parse("vip"), 150, 100, 1).snapshot.get_absolute_url()


def spend(group, amounts):
    pairs = zip(who(f"{group}(May)"), amounts, strict=False)
    writes.send("buy", *(Occurrence(u, None, None, {"amount": Decimal(n)}) for u, n in pairs))


def result(outcome):
    return f"/snapshots/may/result?{urlencode({'outcome': outcome})}"


def test_revenue_a_user_on_the_page_and_in_the_api(page, signed_in, api_as):
    viewer, api = signed_in("viewer"), api_as("viewer")
    spend("snapshot", range(120))
    spend("holdout", [10, 20])
    writes.send("buy", Occurrence("stranger", None, None, {"amount": Decimal(10**6)}))
    [(name, outcome)] = viewer.get(page).context["sums"]
    found = api.ok("GET", result(outcome))
    assert found["audience"] == {"users": 150, "total": "7140", "mean": 47.6}
    assert found["holdout"] == {"users": 100, "total": "30", "mean": 0.3}
    expected = Means(sample([*range(120), *[0] * 30]), sample([10, 20, *[0] * 98]))
    assert found["interval"] == pytest.approx(expected.interval)
    text = re.sub("<.*?>", "", viewer.get(page, {"outcome": outcome}).text)
    assert name == "buy.amount" and "about 7,095 more" in text and "+47.30" in text
    assert "95% interval: {:+.2f} to {:+.2f}".format(*expected.interval) in text
    for outcome in ("times(buy)", "did(buy)", "sum(buy.amount) >= 0 AND times(buy) = 1"):
        assert api.ok("GET", result(outcome))["holdout"] == {
            "users": 100,
            "total": "2",
            "mean": 0.02,
        }


def test_what_cannot_be_compared(page, api, api_as, admin):
    writes.send("buy", Occurrence("x", None, None, {"amount": Decimal(1), "email": "a@b.example"}))
    assert "still 0 in both" in admin.get(page, {"outcome": "sum(buy.amount)"}).text
    assert "Compare sum" in api.refused(400, "GET", result("avg(buy.amount)"))
    assert "nearest name" in api.refused(400, "GET", result("sum(buy.amont)"))
    api_as("viewer").refused(403, "GET", result("times(buy[starts(email, a)])"))
    snapshots.take(ADMIN, "One", parse("vip"), 5, 1)
    assert "two users" in api.refused(400, "GET", "/snapshots/one/result?outcome=times(buy)")
