import pytest

from core.errors import Refusal
from tags.catalogue import suppression, targets
from tags.models import Tag
from tags.users.pasted import ids_in
from tests.helpers import ADMIN, bitsift, count, tag, who


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("1 2  3\n4", ["1", "2", "3", "4"]),
        ("\"1\", \"2\"\n'3','4'", ["1", "2", "3", "4"]),
        ('"1" "2"', ["1", "2"]),
        ('["a1", "b, c"]', ["a1", "b, c"]),
        ("('x',\n 'y');", ["x", "y"]),
        ("“1”，“2”", ["1", "2"]),
        ("ANN@x.org bo@x.org\u200b Bo@x.org", ["Ann@x.org", "bo@x.org"]),
        ("kim lee", ["kim", "lee"]),
        ("Ann Lee\nO'Brien", ["Ann Lee", "O'Brien"]),
        ("room 7", ["room 7"]),
        ('="0123"\t="5"', ["0123", "5"]),
        ("'0123\n'0456", ["0123", "0456"]),
        ("1001.0\n1002.0\n7", ["1001", "1002", "7"]),
        ("1.0\n1.5", ["1.0", "1.5"]),
        ("9.0\n8.0", ["9.0", "8"]),
    ],
)
def test_pasted_text_means_its_ids(store, text, meant):
    tag("old", "Ann@x.org", "kim", "lee", "room 7", "9.0")
    assert ids_in(text) == meant


@pytest.mark.parametrize("line", ["user 1", "+86 13800138000", "Ann <ann@x.org>"])
def test_a_line_that_could_be_one_id_or_several_is_refused(store, line):
    with pytest.raises(Refusal, match=r"Line 2.*one ID or several"):
        ids_in(f"5\n{line}")


def test_a_pasted_opt_out_asks_about_lookalikes_and_reaches_the_erased(admin):
    tag("old", "007", "gone")
    tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(name="optout"), True)
    bitsift("erase", "gone")
    form = {"tag": "optout", "ids": "7 8 9\ngone", "mode": "add"}
    for more in ({}, {"confirm": "1"}):
        page = admin.post("/tags/paste/", form | more).text
        assert 'name="lookalikes" value="same" required' in page
    assert count("optout") == 0
    page = admin.post("/tags/paste/", form | {"lookalikes": "same"}).text
    assert "become new users: 2" in page
    assert "Erased IDs, which are left out: 1" in page
    admin.post("/tags/paste/", form | {"lookalikes": "same", "confirm": "1"})
    assert who("optout") == who("ALL") == ["8", "9", "007"]
    tag("old", "gone")
    assert count("optout") == 4


def test_a_tag_that_was_renamed_meanwhile_is_not_made_again_unasked(admin):
    tag("vip", 1)
    form = {"tag": "vip", "ids": "2", "mode": "add"}
    assert 'name="confirm" value="existing"' in admin.post("/tags/paste/", form).text
    targets.describe(ADMIN, Tag.objects.get(), "gold", "", "")
    assert "the new tag" in admin.post("/tags/paste/", form | {"confirm": "existing"}).text
    assert (Tag.objects.get().name, count("ALL")) == ("gold", 1)
