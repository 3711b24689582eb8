import pytest

from tags.query.names import name_key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("VIP", " vip\u3000"),
        ("ＶＩＰ", "vip"),
        ("Straße", "STRASSE"),
        ("café", "cafe\u0301"),
        ("ΟΔΟΣ", "οδος"),
        ("ΐ", "Ϊ\u0301"),
        ("㎒", "mhz"),
    ],
)
def test_the_same_name(one, other):
    assert name_key(one) == name_key(other)


@pytest.mark.parametrize(("one", "other"), [("cafe", "café"), ("a b", "ab"), ("01", "1")])
def test_different_names(one, other):
    assert name_key(one) != name_key(other)
