import numpy as np
import pytest
from django.core.management import CommandError

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.erasure import requests
from tags.models import FIRST_DICTIONARY_POSITION as FIRST
from tags.models import Blob, Chunk, Identifier
from tags.store import blobs, id_planes, ids, tombstones
from tags.store.id_planes import IdPlanes
from tags.store.lock import writing
from tests.helpers import ADMIN, bitsift, tag
from tests.tags.scattered import mixed

SIZE = 20_000
_random = np.random.default_rng(0)
SPREADS = {
    "everywhere": np.array([0, 2**32 - 1, *_random.choice(2**32 - 2, SIZE - 2, replace=False) + 1]),
    "in a row": 3 * 10**9 + np.arange(SIZE),
    "falling": 2**31 + 7 * (SIZE // 2 - np.arange(SIZE)),
}


def record(positions, numbers):
    with writing():
        id_planes.record(np.array(positions, np.int64), np.array(numbers, np.int64))


def recorded():
    return {at: n for arrays in id_planes.everyone() for at, n in zip(*arrays, strict=True)}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("every", [1, 3, 500])
def test_the_nearest_ids_are_those_that_sorting_finds(store, spread, every):
    numbers = SPREADS[spread]
    record(FIRST + np.arange(SIZE), numbers)
    planes = IdPlanes.load(id_planes.manifest()[FIRST >> SHIFT])
    audience = Bits.of(np.arange(0, SIZE + 1000, every))  # With some that are no integers.
    ascending = np.sort(numbers[::every])
    members = ascending[[0, 1, len(ascending) // 2, -2, -1]].tolist()
    for cursor in (0, 2**31, 2**32 - 1, *members, *(member + 1 for member in members[:-1])):
        for step, start in ((1, cursor), (-1, cursor), (1, -1), (-1, FIRST + 5)):
            expected = ascending[ascending * step > start * step][::step]
            for count in (1, 3000):
                found = np.sort(planes.nearest(audience, start, step, count))[::step]
                assert np.array_equal(found[:count], expected[:count])
                assert len(found) <= count + 4000


def test_ids_are_recorded_across_chunks_and_writes_until_they_are_forgotten(store):
    record([FIRST + SPAN, FIRST + SPAN - 1, FIRST], [5, 2**32 - 1, 0])
    record([FIRST + 1], [2**31])
    record([], [])
    with writing():
        id_planes.forget(Bitmap.of([FIRST + SPAN - 1, FIRST + 9]))
    assert recorded() == {FIRST: 0, FIRST + 1: 2**31, FIRST + SPAN: 5}
    assert len(list(filter(None, id_planes.manifest()[FIRST >> SHIFT]))) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda row: row.update(text="77777777"),
        lambda row: row.update(text="bob"),
        lambda row: Chunk.objects.filter(target=id_planes.TARGET, part=0).delete(),
        lambda row: Chunk.objects.filter(target=id_planes.TARGET, part=3).delete(),
    ],
)
def test_verify_compares_them_with_the_rows(store, damage):
    listed = mixed()
    bitsift("verify")
    damage(Identifier.objects.filter(text=listed[50]))
    assert "listed wrongly" in next(id_planes.faults())
    with pytest.raises(CommandError):
        bitsift("verify")


def test_no_stored_bytes_keep_an_erased_id_even_under_a_patch(store):
    tag("t", *SPREADS["everywhere"])
    tag("t", 3_000_000_001)
    assert Blob.objects.filter(codec="patch").exists()
    erased = [str(SPREADS["everywhere"][9]), "3000000001"]
    offsets = ids.find(erased) - FIRST
    requests.erase(ADMIN, erased)
    remembered = Chunk.objects.filter(target=tombstones.ERASED.target).values("digest")
    stored = Blob.objects.exclude(digest__in=remembered).values_list("digest", flat=True)
    assert not any(bits.holds(offsets).any() for bits in blobs.by_digest(list(stored)))
    assert not list(id_planes.faults())
