import pytest

from core.errors import Refusal
from tags.catalogue import tagging
from tags.models import Identifier
from tags.store.catalogue import parse
from tags.users.pasted import ids_in
from tests.helpers import ADMIN, tag, who

pytestmark = pytest.mark.usefixtures("store")


def test_removing_a_tag_makes_no_user_and_loses_none():
    tag("vip", 1)
    [effect] = tagging.edit_members(ADMIN, "vip", remove=["1", "2", "ann"]).effects
    assert (effect.removed, who("vip"), who("ALL")) == (1, [], ["1"])
    assert not Identifier.objects.exists()


def test_an_id_cannot_be_both_added_and_removed():
    with pytest.raises(Refusal, match="“2” is both"):
        tagging.edit_members(ADMIN, "vip", ["1", "2"], ["2"])
    assert who("ALL") == []


@pytest.mark.parametrize(
    ("name", "remove", "impact", "members"),
    [
        ("b", False, (2, 1, False), ["1", "2", "3", "4"]),
        ("b", True, (1, 2, False), ["4"]),
        ("new", False, (3, 0, True), ["1", "2", "3"]),
    ],
)
def test_tagging_an_audience_does_what_its_impact_said(name, remove, impact, members):
    tag("a", 1, 2, 3)
    tag("b", 3, 4)
    assert tagging.impact(name, parse("a"), remove=remove)[:3] == impact
    [effect] = tagging.tag_audience(ADMIN, name, parse("a"), remove=remove).effects
    assert (effect.added + effect.removed, who(name)) == (impact[0], members)


def test_untagging_an_unknown_tag_is_taken_for_a_slip():
    with pytest.raises(Refusal, match="no tag “vipp”"):
        tagging.impact("vipp", parse("ALL"), remove=True)


def test_pasted_lines_are_split_unless_they_are_a_users_id():
    tag("vip", "Lee, Ann")
    pasted = "1, 2;3\r\n\n 2\t0071，a b\rLee, Ann\nLee, Bo,"
    assert ids_in(pasted) == ["1", "2", "3", "0071", "a b", "Lee, Ann", "Lee", "Bo"]


@pytest.mark.parametrize(
    ("pasted", "said"),
    [(" ,\n", "at least one"), ("1\n2,a\0b", "Line 2"), ("a,\ud800", "Line 1")],
    ids=ascii,
)
def test_a_bad_paste(pasted, said):
    with pytest.raises(Refusal, match=said):
        ids_in(pasted)
