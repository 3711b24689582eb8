import pytest

from tags.bitmaps.bits import SPAN
from tags.models import Blob
from tags.store import blobs
from tags.store.chunk_cache import ChunkCache
from tests.helpers import count, tag


@pytest.mark.parametrize(
    "damage",
    [lambda rows: rows.update(data=b"altered"), lambda rows: rows.delete()],
    ids=["altered", "missing"],
)
def test_damage_is_an_error_rather_than_a_wrong_count(engine, damage):
    tag("vip", 1)
    damage(Blob.objects.all())
    blobs.forget_cached()
    with pytest.raises(blobs.DamagedChunk):
        count("vip")


def test_a_query_may_need_more_than_the_cache_holds(store, monkeypatch):
    small = ChunkCache(2400)
    monkeypatch.setattr(blobs, "cache", small)
    for number, name in enumerate("abcd"):
        tag(name, number, SPAN + 9 + number)
    assert count("a OR b OR c OR d") == 8
    assert len(small) == 2
