import pytest

from tags.attribute_types.base import MOST_BARS
from tags.catalogue import histograms, targets
from tests.helpers import count
from tests.tags.measures import keep_only, measure


def histogram():
    return histograms.of(targets.named_of_any_kind("x"))


@pytest.mark.parametrize(
    ("holds", "texts", "first_bar"),
    [
        ("number", ["0"], ("0", "0")),
        ("number", ["18", "19", "40", "79"], ("15", "19")),
        ("number", ["-12.5", "0", "99.99"], ("-15", "-10.01")),
        ("number", ["0.000000001", "0.000000004"], ("0.000000001", "0.000000001")),
        ("number", ["-" + "9" * 18, "9" * 18], ("-1" + "0" * 18, "-9" + "0" * 16 + "1")),
        ("date", ["2024-02-28", "2024-03-01"], ("2024-02-28", "2024-02-28")),
        ("date", ["2024-01-03", "2024-03-01"], ("2024-01-01", "2024-01-07")),
        ("date", ["2024-02-10", "2025-03-01"], ("2024-02-01", "2024-02-29")),
        ("date", ["0001-01-01", "1969-12-31", "9999-12-31"], ("0001-01-01", "0499-12-31")),
    ],
)
def test_round_bars_hold_every_user_once(store, holds, texts, first_bar):
    measure("x", holds, {index << 19: text for index, text in enumerate(texts)})
    found = histogram()
    assert (found.least, found.greatest) == (texts[0], texts[-1])
    assert (found.bars[0].low, found.bars[0].high) == first_bar
    assert sum(bar.users for bar in found.bars) == len(texts)
    assert all(count(bar.query) == bar.users for bar in found.bars)
    assert len(found.bars) <= MOST_BARS


def test_it_follows_writes_and_leaves_out_the_retired(store):
    measure("x", "number", {1: "5", 2: "900"})
    assert histogram().greatest == "900"
    measure("x", "number", {2: "800"})
    assert histogram().greatest == "800"
    keep_only(1)
    assert [(bar.low, bar.users) for bar in histogram().bars] == [("5", 1)]
    keep_only(7)
    assert histogram() is None


def test_the_pages_link_bars_to_the_builder(admin):
    measure("x", "number", {1: "5", 2: "900"})
    url = targets.named_of_any_kind("x").get_absolute_url()
    assert "/builder/?q=x%20BETWEEN%20900%20AND%20949" in admin.get(url).text
    assert f"{url}histogram/" in admin.get("/attributes/").text
    assert "replace:2:x BETWEEN 0 AND 49" in admin.get(f"{url}histogram/", {"path": "2"}).text
