import pytest

from core import stored_data
from core.errors import Conflict, NotFound
from tags.catalogue import targets
from tags.models import Chunk
from tags.segments import saved
from tags.users import records
from tests.helpers import ADMIN, give, tag, who
from tests.tags.store.stored import assert_sound


@pytest.fixture(autouse=True)
def tagged(store):
    tag("x", 1, 2)
    give(2, x="x")


def describe(kind, old, name, group=""):
    targets.describe(ADMIN, targets.named(kind, old), name, group, "")


@pytest.mark.parametrize(
    ("kind", "rewritten"), [("tag", '"or" AND x != x'), ("attribute", 'X AND "or" != x')]
)
def test_renaming_keeps_segments_working(kind, rewritten):
    saved.put(ADMIN, "s", "X AND x != x")
    describe(kind, "x", "or")
    assert saved.named("s").query == rewritten
    assert who("segment(s)") == ["1"]
    with pytest.raises(NotFound):
        targets.named(kind, "x")


def test_a_name_may_change_its_case_but_not_take_anothers():
    tag("y", 1)
    describe("tag", "x", "X")
    assert targets.named("tag", "x").name == "X"
    with pytest.raises(Conflict):
        describe("tag", "y", "ｘ")


def test_a_group_keeps_its_first_spelling():
    tag("y", 1)
    describe("tag", "x", "x", "Roles")
    describe("tag", "y", "y", " ROLES")
    assert targets.groups() == ["Roles"]


@pytest.mark.parametrize(("kind", "query"), [("tag", "NOT x"), ("attribute", "x IS SET")])
def test_what_a_segment_uses_cannot_be_deleted(kind, query):
    saved.put(ADMIN, "Mine", query)
    with pytest.raises(Conflict, match="“Mine”"):
        targets.delete(ADMIN, targets.named(kind, "x"))


def test_deleting_a_tag_keeps_its_users_and_frees_the_name_and_in_time_its_bytes(settings):
    old = targets.named("tag", "x")
    targets.delete(ADMIN, old)
    stored_data.expire()
    assert Chunk.objects.filter(target=old.pk).exists()
    settings.BITSIFT_HISTORY_DAYS = 0
    stored_data.expire()
    assert not Chunk.objects.filter(target=old.pk).exists()
    tag("x", 3)
    with pytest.raises(NotFound):
        targets.delete(ADMIN, old)
    assert who("NOT x") == ["1", "2"]
    assert_sound()


def test_a_deleted_attribute_leaves_no_value_behind():
    targets.delete(ADMIN, targets.named("attribute", "x"))
    assert records.profile("2").attributes == []
    give(1, x="X")
    assert who("x = x") == ["1"]
