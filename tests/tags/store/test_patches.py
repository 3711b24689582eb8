"""A small write to a large chunk stores only who differs."""

import pytest

from tags.catalogue import tagging
from tags.exports.pinned_audience import PinnedAudience
from tags.models import Blob, Chunk, Tag
from tags.store import blobs, upkeep
from tags.store.catalogue import parse
from tests.helpers import ADMIN, count, tag, who
from tests.tags.store.stored import assert_sound

EVENS = range(0, 80_000, 2)


@pytest.fixture(autouse=True)
def large(store):
    tag("vip", *EVENS)


def stored():
    return Blob.objects.get(digest=Chunk.objects.get(target=Tag.objects.get().pk).digest)


def assert_has(expected):
    blobs.forget_cached()
    assert who("vip") == list(map(str, sorted(expected))) and count("vip") == len(expected)
    assert_sound()


def test_patches_add_up_on_one_base_until_they_are_too_many(engine):
    whole = stored()
    tag("vip", 1)
    tagging.edit_members(ADMIN, "vip", add=["99999"], remove=["0"])
    assert (stored().base, stored().codec) == (whole.digest, "patch") and len(stored().data) < 100
    assert_has({*EVENS, 1, 99999} - {0})
    tag("vip", *range(3, 4000, 2))
    assert stored().codec == "words"
    assert_has({*EVENS, *range(1, 4000, 2), 99999} - {0})


def test_flipping_back_returns_to_the_base():
    whole = stored()
    tag("vip", 1)
    tagging.edit_members(ADMIN, "vip", remove=["1"])
    assert stored() == whole
    assert_has(EVENS)


def test_json_stays_whole_for_other_programs(settings):
    settings.BITSIFT_CODEC = "int64-json"
    tag("vip", 1)
    assert stored().codec == "int64-json"


def test_a_pinned_patch_keeps_its_base():
    tag("vip", 1)
    audience = PinnedAudience.pin(parse("vip"), [])
    upkeep.empty()
    blobs.forget_cached()
    assert [len(bits) for _, bits in audience.chunks()] == [len(EVENS) + 1]
    audience.close()
    assert not Blob.objects.exists()


def test_an_altered_base_is_an_error():
    whole = stored()
    tag("vip", 1)
    Blob.objects.filter(pk=whole.pk).update(data=bytes(len(whole.data)))
    blobs.forget_cached()
    with pytest.raises(blobs.DamagedChunk):
        who("vip")
