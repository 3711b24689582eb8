import pytest

from core.errors import Refusal
from tags.models import Identifier
from tags.store import ids
from tests.strategies import PLAIN_IDS, TEXT_IDS


def test_plain_integers_are_their_own_positions_and_need_no_row(store):
    assert ids.assign(PLAIN_IDS).tolist() == list(map(int, PLAIN_IDS))
    assert not Identifier.objects.exists()


def test_every_other_id_gets_one_position_from_2_to_the_32_up(store, monkeypatch):
    monkeypatch.setattr("tags.store.dictionary.PER_TRANSACTION", 4)
    first = ids.assign(TEXT_IDS[:5]).tolist()
    positions = ids.assign(TEXT_IDS * 2)
    assert positions[:5].tolist() == first
    assert set(positions.tolist()) == set(range(2**32, 2**32 + len(TEXT_IDS)))
    assert ids.ids_at(positions) == TEXT_IDS * 2


def test_finding_creates_no_position(store):
    assert ids.find(["ann", "7"]).tolist() == [ids.UNKNOWN, 7]
    assert not Identifier.objects.exists()


def test_more_ids_than_one_statement_takes(store):
    many = [f"u{number}" for number in range(33_000)]
    assert ids.ids_at(ids.assign(many)) == many


@pytest.mark.parametrize(("raw", "clean"), [(71, "71"), (" 0071\n", "0071"), ("A b", "A b")])
def test_an_id_is_trimmed_and_otherwise_exact(raw, clean):
    assert ids.clean_id(raw) == clean


@pytest.mark.parametrize("raw", ["", " ", "x" * 256, "a\tb", "a\0", "a\x7f", "\ud800"], ids=ascii)
def test_what_is_no_id(raw):
    with pytest.raises(Refusal):
        ids.clean_id(raw)
