"""Conditions on text: `contains`, `starts` and `ends`, and what a choice takes too."""

import pytest

from tags.segments import audiences
from tags.store.catalogue import BadQuery, parse
from tests.helpers import declare, give, who


@pytest.fixture(params=["text", "choice"])
def names(request, store):
    declare(name=request.param)
    for user, name in enumerate(["Ann Li", "Oliver", "ＬＩ Na", "Cy_100%", "Straße"], 1):
        give(user, name=name)


@pytest.mark.parametrize(
    ("query", "users"),
    [
        ('contains(name, "li")', "123"),
        ('contains(name, " li")', "1"),
        ('contains(name, " ")', "13"),
        ('starts(name, " ｌi")', "3"),
        ('starts(name, "oliver ")', ""),
        ('ends(name, "LI ")', "1"),
        ('ends(name, " oliver")', ""),
        ("contains(name, _)", "4"),
        ('contains(name, "%")', "4"),
        ('contains(name, ".*")', ""),
        ("ENDS(name, SSE)", "5"),
    ],
)
def test_a_part_is_literal_and_folded(names, query, users):
    assert who(query) == list(users)


def test_a_remembered_query_follows_new_values(names):
    assert audiences.count(parse("ends(name, li)")) == 1
    give(9, name="Bo Li")
    assert audiences.count(parse("ends(name, li)")) == 2


@pytest.mark.parametrize("query", ['contains(name, "")', 'starts(name, " ")', 'ends(name, "　")'])
def test_an_empty_part_is_refused(names, query):
    with pytest.raises(BadQuery, match="The text to look for is empty"):
        who(query)
