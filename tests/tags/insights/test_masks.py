import numpy as np
import pytest

from tags.bitmaps.bits import SPAN, Bits
from tags.insights import masks, profiles
from tags.store.catalogue import parse
from tests.helpers import tag


@pytest.mark.parametrize("sizes", [[], [1], [4096, 4097], [0, 65536, 0, 4095], [30_000] * 16])
def test_words_become_the_same_set_in_roaring(sizes):
    random = np.random.default_rng(0)
    offsets = {
        (key << 16) + low
        for key, size in enumerate(sizes)
        for low in random.permutation(1 << 16)[:size].tolist()
    }
    words = Bits.of(np.array(list(offsets), np.int64)).as_words()
    assert set(masks.roaring_of(Bits(words))) == offsets


@pytest.mark.parametrize("room", [0, SPAN])
def test_counts_are_current_with_or_without_room_to_keep_chunks(store, monkeypatch, room):
    monkeypatch.setattr(masks, "converted", masks.Converted(room))
    tag("others", *range(20_000, 30_000))
    tag("vip", *range(20_000))
    for last in (3000, 3000, 18_000):
        tag("paid", *range(last), 25_000)
        [paid] = profiles.of(parse("vip")).over
        assert (paid.inside.hits, paid.overall.hits) == (last, last + 1)
    assert len(masks.converted.kept) == (3 if room else 0)
