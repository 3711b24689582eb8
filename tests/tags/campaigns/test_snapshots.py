import numpy as np
import pytest

from core.errors import Conflict, Refusal
from tags.bitmaps import sampling
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.campaigns import snapshots
from tags.campaigns.rates import Comparison, Rate
from tags.catalogue import targets
from tags.segments import saved
from tags.store.catalogue import parse
from tests.helpers import ADMIN, count, tag, who

# A dense run, a thin chunk, a lone user, and IDs from the dictionary.
STRATA = [range(3000), range(SPAN, 2 * SPAN, 5000), [7 * SPAN], range(2**32, 2**32 + 789)]
CROWD = Bitmap.of([position for stratum in STRATA for position in stratum])


def test_a_draw_is_uniform_across_chunks_and_kinds_of_id():
    positions, rounds = CROWD.positions(), 1500
    times = np.zeros((2, len(positions)))
    for seed in range(rounds):
        for group, users in enumerate(sampling.draw(CROWD, [400, 1000], seed, {})):
            times[group] += np.isin(positions, users.positions())
    for drawn, share in zip(times, (0.1, 0.25), strict=True):
        scores = (drawn - rounds * share) / np.sqrt(rounds * share * (1 - share))
        assert abs(scores).max() < 4.8 and 0.95 < scores.std() < 1.05
        for stratum in STRATA:
            assert abs(scores[np.isin(positions, stratum)].sum()) < 4 * len(stratum) ** 0.5
        assert abs(np.corrcoef(scores[1:], scores[:-1])[0, 1]) < 0.06


@pytest.mark.parametrize("sizes", [[0, 0], [0, 1], [1, 3999], [4000, 0], [17, 230]])
def test_a_draw_is_exact(sizes):
    first, second = sampling.draw(CROWD, sizes, 5, {})
    assert (
        [len(first), len(second)] == sizes and not first & second and not (first | second) - CROWD
    )


def test_a_seed_draws_the_same_users_in_every_version():
    assert sampling.draw(Bitmap.of(range(100)), [3], 7, {})[0].positions().tolist() == [20, 33, 99]


def test_users_who_bring_their_numbers_win_as_they_would_at_those_positions():
    stored = Bitmap.of(2**32 + np.arange(100))
    [winners] = sampling.draw(stored, [3], 7, {4096: np.arange(100)[::-1].copy()})
    assert (2**32 + 99 - winners.positions()).tolist() == [99, 33, 20]


def test_a_snapshot_is_frozen_and_leaves_out_the_suppressed(engine, api):
    tag("vip", *range(50), "ann")
    tag("out", 1, 2, "ann")
    api.ok("PATCH", "/tags/out", {"suppress": True})
    body = {"name": "May", "query": "vip", "holdout": 8}
    assert "48 to draw from" in api.refused(400, "POST", "/snapshots", body | {"size": 41})
    taken = api.ok("POST", "/snapshots", body)
    api.ok("POST", "/snapshots", body | {"name": "again", "size": 40, "seed": taken["seed"]})
    api.refused(409, "POST", "/snapshots", body | {"name": "MAY", "size": 1})
    tag("vip", 99)
    assert (taken["count"], count("snapshot(may)"), count("holdout(may)")) == (40, 40, 8)
    assert who("snapshot(may)") == who("snapshot(again)")
    assert who("vip AND NOT (snapshot(may) XOR holdout(may))") == ["1", "2", "99", "ann"]
    saved.put(ADMIN, "s", "holdout(may)")
    with pytest.raises(Conflict):
        targets.delete(ADMIN, targets.named("snapshot", "may"))


def test_an_outcome_is_compared_with_the_holdout(store):
    tag("vip", *range(30))
    snapshots.take(ADMIN, "whole", parse("vip"))
    snapshots.take(ADMIN, "s", parse("vip"), 20, 10)
    tag("bought", *who("snapshot(s)")[:5], *who("holdout(s)")[:1], 99)
    assert snapshots.compare("s", parse("bought")) == Comparison(Rate(5, 20), Rate(1, 10))
    with pytest.raises(Refusal, match="holdout"):
        snapshots.compare("whole", parse("bought"))


@pytest.mark.parametrize(("first", "second"), [(0.3, 0.2), (0.02, 0.005), (0.5, 0.5)])
def test_the_interval_covers_the_true_difference_95_times_in_100(first, second):
    hits = np.random.default_rng(0).binomial([2000, 500], [first, second], (4000, 2)).tolist()
    intervals = [Comparison(Rate(a, 2000), Rate(b, 500)).interval for a, b in hits]
    assert 0.935 < np.mean([low <= first - second <= high for low, high in intervals]) < 0.975


def test_explain(api):
    tag("vip", "ann", 1)
    tag("banned", "ann")
    body = {"query": "vip AND NOT (banned XOR NOT vip)", "user": "ann"}
    verdicts = [{"query": name, "member": True} for name in ("vip", "banned", "vip")]
    assert api.ok("POST", "/explain", body) == {"member": False, "clauses": verdicts}
    assert api.ok("POST", "/explain", body | {"user": 1})["member"]
    for stranger in (2, "bob"):
        assert not api.ok("POST", "/explain", {"query": "NOT vip", "user": stranger})["member"]
