import pytest

from core.errors import Refusal
from tags.models import Choice, Tag
from tags.segments import saved
from tags.store.catalogue import BadQuery
from tests.helpers import ADMIN, count, give, tag, who

pytestmark = pytest.mark.usefixtures("store")


def test_names_match_loosely_and_keep_their_first_spelling():
    tag(" Straße ", 1)
    tag("ＳＴＲＡＳＳＥ", 2)
    give(1, City="Paris")
    give(2, CITY=" PARIS")
    assert who('strasse AND " city" = paris') == ["1", "2"]
    assert (Tag.objects.get().name, Choice.objects.get().name) == ("Straße", "Paris")


@pytest.mark.parametrize(
    "name", ["", "\u3000", "a\nb", "x" * 256, "\ufdfa" * 255], ids=lambda name: ascii(name[:3])
)
def test_what_is_no_name(name):
    with pytest.raises(Refusal):
        tag(name, 1)
    assert count("ALL") == 0


@pytest.mark.parametrize(
    ("query", "position", "said"),
    [
        ("vip OR NOT vipp", 12, "no tag “vipp”. The nearest name is “vip”."),
        ("cty = Paris", 1, "no attribute “cty”. The nearest name is “city”."),
        ("ALL OR cty IS SET", 8, "no attribute “cty”"),
        ("vip AND segment(Loyl)", 9, "no segment “Loyl”. The nearest name is “Loyal”."),
        ("city", 1, "“city”. For the attribute of that name, write city = a value, or city IS SET"),
        ("loyal", 1, "write segment(loyal)"),
        ("vip = yes", 1, "write vip alone"),
    ],
)
def test_an_unknown_name_is_an_error_with_the_nearest_known(query, position, said):
    tag("churned", 1)
    tag("vip", 1)
    give(1, city="Paris")
    saved.put(ADMIN, "Loyal", "vip")
    with pytest.raises(BadQuery) as caught:
        count(query)
    assert str(caught.value).startswith(f"Position {position}: ")
    assert said in str(caught.value)
