import pytest

from core import stored_data
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.models import Blob, Change, Choice, Hold, Kind, Tag, Target, Trace
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks
from tags.store.drafts import Draft
from tags.store.effects import KEPT_USERS
from tags.store.writer import Writer
from tests.helpers import ADMIN, count, give, tag, who
from tests.tags.store.stored import assert_sound, everything, traced

pytestmark = pytest.mark.usefixtures("store")
SPREAD = [number * SPAN for number in range(4)]


def adding(positions):
    draft, users = Draft(), Bitmap.of(positions)
    draft.name_users(users)
    draft.tag("vip", add=users)
    return draft


def apply(draft, **more):
    return changes.apply(draft, ADMIN, "tag_edited", **more)


@pytest.fixture
def staged(monkeypatch):
    """Writes of several chunks take the long way."""
    monkeypatch.setattr(changes, "STAGE_FROM_CHUNKS", 10)
    monkeypatch.setattr("tags.store.writer.BYTES_PER_TRANSACTION", 0)


def after_staging(monkeypatch, act):
    stage = Writer.stage
    monkeypatch.setattr(Writer, "stage", lambda *arguments: (stage(*arguments), act()))


@pytest.mark.parametrize("staging", [False, True])
def test_a_failed_write_changes_nothing(request, staging):
    if staging:
        request.getfixturevalue("staged")
    tag("vip", 1)
    before = everything()
    draft = adding(SPREAD)
    draft.choose("city", {"Paris": Bitmap.of(SPREAD)})

    with pytest.raises(OSError, match="disk full"), changes.applying(draft, ADMIN, "users_edited"):
        assert (count("vip"), Hold.objects.exists()) == (5, staging)
        raise OSError("disk full")
    assert everything() == before
    assert who("vip") == who("ALL") == ["1"]


def test_a_preview_gives_the_outcome_and_changes_nothing():
    tag("vip", 1, 2)
    give(1, city="Lyon")
    give(2, city="Paris")
    give(4, city="Lyon")
    draft = adding([1, 2, 3])
    draft.choose("city", {"paris": Bitmap.of([1, 2]), "Nice": Bitmap.of([3])}, Bitmap.of([4]))
    draft.tag("new", add=Bitmap.of([3]))
    before, preview = everything(), changes.preview(draft)
    assert everything() == before
    outcome = apply(draft)
    assert preview.new_users == outcome.new_users == 1
    assert preview.effects == outcome.effects
    effects = {e.name: (e.created, e.added, e.removed) for e in outcome.effects}
    assert effects == {"vip": (False, 1, 0), "new": (True, 1, 0), "city": (False, 2, 1)}
    assert Change.objects.get(pk=outcome.change).users == 4


def test_a_staged_write_merges_again_only_what_changed_meanwhile(staged, monkeypatch):
    tag("vip", 1)
    merged, load = [], blobs.load

    def meanwhile():
        assert who("vip") == who("ALL") == ["1"]
        tag("vip", SPAN, SPAN + 5)
        stored_data.expire()
        monkeypatch.setattr(blobs, "load", lambda refs: merged.extend(refs) or load(refs))

    after_staging(monkeypatch, meanwhile)
    outcome = apply(adding(SPREAD))
    assert len(merged) == 1  # The tag and all users have the same bytes there.
    blobs.forget_cached()
    assert who("vip") == who("ALL") == list(map(str, sorted([1, SPAN + 5, *SPREAD])))
    assert (outcome.new_users, outcome.effects[0].added) == (3, 3)
    assert traced(outcome.change, Tag.objects.get().pk)[Trace.CHANGED] == set()
    assert not Hold.objects.exists()
    assert_sound()


def test_a_staged_replacement_covers_names_and_chunks_made_meanwhile(staged, monkeypatch):
    after_staging(monkeypatch, lambda: tag("VIP", 1, "ann"))
    draft = adding(SPREAD)
    draft.clear_others(Kind.TAG, "vip")
    [effect] = apply(draft).effects
    assert (effect.created, effect.added, effect.removed) == (False, 4, 2)
    assert who("NOT vip") == ["1", "ann"]
    assert_sound()


def test_staging_survives_bytes_swept_from_under_it(staged, monkeypatch):
    tag("vip", 1)
    tag("vip", 2)  # No change record holds the bytes of both.
    read = chunks.parts_by_chunk

    def read_then_lose_the_race(*arguments):
        found = read(*arguments)
        monkeypatch.setattr(chunks, "parts_by_chunk", read)
        tag("vip", 3)
        return found

    monkeypatch.setattr(chunks, "parts_by_chunk", read_then_lose_the_race)
    apply(adding(SPREAD))
    assert who("vip") == list(map(str, sorted([1, 2, 3, *SPREAD])))
    assert_sound()


def test_the_record_has_who_was_written_even_to_the_same_value():
    tag("vip", 1, 2, 3)
    tag("other", 5)
    draft = adding([2, SPAN])
    draft.tag("vip", remove=Bitmap.of([3, 5]))
    change, vip = apply(draft).change, Tag.objects.get(name="vip").pk
    assert traced(change, vip) == {Trace.WRITTEN: {2, 3, 5, SPAN}, Trace.CHANGED: {3}, 0: {3}}
    assert traced(change, ALL_USERS.target) == {Trace.WRITTEN: {2, SPAN}, Trace.CHANGED: set()}


def test_the_record_has_each_changed_users_earlier_value():
    for user, city in enumerate(["Paris", "Lyon", "Nice"]):
        give(user, city=city)
    draft, users = Draft(), Bitmap.of([0, 1, 7])
    draft.name_users(users)
    draft.choose("city", {"Lyon": users})
    part = dict(Choice.objects.values_list("name", "pk"))
    assert traced(apply(draft).change, Target.objects.get().pk) == {
        Trace.WRITTEN: {0, 1, 7},
        Trace.CHANGED: {0, 7},
        0: {0},
        part["Paris"]: {0},
    }


def test_kept_users_exist_without_a_change_or_a_record():
    changes.keep_users(Bitmap.of([4, SPAN]))
    assert count("ALL") == chunks.part_sizes(KEPT_USERS.target)[0] == 2
    assert not Change.objects.exists()
    assert not Trace.objects.exists()


def test_chunks_of_both_codecs_mix(settings):
    tag("old", 1, 2)
    settings.BITSIFT_CODEC = "int64-json"
    tag("new", 2, 64)
    blobs.forget_cached()
    assert who("old XOR new") == ["1", "64"]
    assert Blob.objects.filter(data=b'{"0":"4","1":"1"}', codec="int64-json").exists()
    assert Blob.objects.filter(codec="roaring").exists()
