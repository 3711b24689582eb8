import pytest

from tests.helpers import give, tag


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("nonesuch", "No tag or value has “nonesuch” in its name."),
        ("vip", "“vip” is left out, because the query itself uses it."),
        ("empty", "No user has a tag or value named like “empty”."),
        ("spen", "Choose “spend” under “Break down by”."),
        ("paid", "Nothing named like “paid” differs clearly"),
        ("city paris", "Nothing named like “city paris” differs clearly"),
    ],
)
def test_a_search_with_no_rows_says_why(admin, term, said):
    tag("vip", 1, 2)
    tag("paid", 2, 3)
    tag("empty")
    give(1, spend=5, city="Paris")
    text = admin.get("/builder/profile/", {"q": "vip", "search": term}).text
    assert said in text and "Nothing differs" not in text
