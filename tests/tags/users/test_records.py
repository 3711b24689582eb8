import pytest

from core.errors import NotFound, Refusal
from tags.models import Attribute
from tags.segments import saved
from tags.store import ids
from tags.users import records
from tags.users.records import Edit
from tests.helpers import ADMIN, give, tag, who
from tests.tags.store.stored import everything

pytestmark = pytest.mark.usefixtures("store")


def described(user_id):
    profile = records.profile(user_id)
    return [t.name for t in profile.tags], {a.name: value for a, value in profile.attributes}


def test_a_users_later_edit_wins():
    edits = [
        Edit("ann", ["vip", "paid", "new"], attributes={"City": "Lyon", "plan": "Free"}),
        Edit("7", attributes={"plan": "Free"}),
        Edit("ann", remove_tags=["NEW"], attributes={"city": "Paris", "plan": None}),
    ]
    assert records.edit(ADMIN, edits).new_users == 2
    assert described("ann") == (["paid", "vip"], {"City": "Paris"})
    assert described("7") == ([], {"plan": "Free"})


def test_clearing_creates_no_attribute():
    give(1, city=None)
    assert who("ALL") == ["1"]
    assert not Attribute.objects.exists()


@pytest.mark.parametrize(
    "bad", [Edit("2", ["vip"], ["VIP"]), Edit("2", [" "]), Edit("2", attributes={"city": ""})]
)
def test_one_bad_edit_stops_the_batch(bad):
    before = everything()
    with pytest.raises(Refusal):
        records.edit(ADMIN, [Edit("1", ["paid"]), bad])
    assert everything() == before


@pytest.mark.parametrize("user_id", ["70", "071", "AB", "placed"])
def test_who_is_no_user(user_id):
    tag("vip", 71, "ab")
    ids.assign(["placed"])
    with pytest.raises(NotFound):
        records.profile(user_id)


def test_a_users_segments():
    tag("vip", 1)
    for name, query in {"In": "vip", "Out": "NOT vip", "Nested": "NOT segment(out)"}.items():
        saved.put(ADMIN, name, query)
    assert [segment.name for segment in records.segments_of("1")] == ["In", "Nested"]
    assert records.segments_of("2") == []
