"""Conditions on text: `contains`, `starts` and `ends`, and what a choice takes too."""

import json
import random
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import Conflict
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.campaigns import overlaps, snapshots
from tags.catalogue import conversions, targets
from tags.exports.pinned_audience import PinnedAudience
from tags.history import undo
from tags.query.printer import to_text
from tags.segments import audiences, id_pages, saved
from tags.segments.asked import parse_checked
from tags.store import ids
from tags.store.catalogue import BadQuery, parse
from tags.users import records
from tests import strategies
from tests.helpers import ADMIN, count, declare, direct, give, tag, who
from tests.oracle import Oracle

# Either side of a block's end and of a chunk's, and in the dictionary.
USERS = [*map(str, [0, *range(4090, 4100), *range(SPAN - 5, SPAN + 5), 2**32]), "007", "ann"]
TEXTS = [
    "Ann Li",
    " ann  li",
    "ＡＮＮ ＬＩ",
    "Ann-Li",
    "Oliver",
    "Straße 1",
    "李雷",
    "a_%.*\\",
    "Zoé",
]
PARTS = [
    "li",
    " LI",
    "ann ",
    "n l",
    "ｏ",
    "ss",
    "ß",
    "李",
    "_",
    "%",
    ".*",
    "\\",
    "e\u0301",
    "e",
    "x",
]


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


def test_other_kinds_are_refused(store):
    declare(age="number", born="date", email="text")
    for query in ("contains(age, 1)", "starts(born, 2024)"):
        with pytest.raises(BadQuery, match="takes text or choices"):
            who(query)
    with pytest.raises(BadQuery, match="holds text"):
        who("email > a")
    with pytest.raises(BadQuery, match="Put the text to look for after the name"):
        who("ends(email)")


def test_the_words_are_still_names(store):
    tag("contains", 1, 2)
    give(1, starts="ends")
    give(2, starts="contains")
    assert who("contains AND starts IN (ends)") == who("ends(starts, ends)") == ["1"]


def test_excluding_a_part_that_no_choice_has_is_refused(store):
    declare(email="text")
    give(1, city="Paris")
    saved.put(ADMIN, "typo", 'starts(city, "Pra")')
    for query in ('NOT starts(city, "Pra")', "NOT segment(typo)", "ALL XOR ends(city, par)"):
        with pytest.raises(BadQuery, match=r"would exclude nobody.*“Paris”"):
            parse_checked(ADMIN, query)
    for query in ("NOT starts(city, par)", "NOT NOT starts(city, x)", "NOT ends(email, x)"):
        parse_checked(ADMIN, query)
    give(2, city="Prague")
    assert audiences.count(parse_checked(ADMIN, "NOT segment(typo)")) == 1


def test_a_segment_follows_renames_and_conversions(names):
    saved.put(ADMIN, "lis", 'contains(name, " li")')
    attribute = targets.named("attribute", "name")
    targets.describe(ADMIN, attribute, "full name", "", "")
    other = "choice" if attribute.holds == "text" else "text"
    attribute, _change = conversions.convert(ADMIN, attribute, conversions.Wish(other))
    assert saved.named("lis").query == 'contains("full name", " li")'
    assert who("segment(lis)") == ["1"]
    with pytest.raises(Conflict, match="no longer mean the same"):
        conversions.convert(ADMIN, attribute, conversions.Wish("number", drop=True))
    with pytest.raises(Conflict, match="lis"):
        targets.delete(ADMIN, attribute)


def test_a_deleted_attribute_comes_back_with_its_values(names):
    deletion = targets.delete(ADMIN, targets.named("attribute", "name")).change
    give(1, name="Someone else")
    assert who("contains(name, li)") == []
    undo.undo(ADMIN, deletion + 1)
    undo.undo(ADMIN, deletion)
    assert who("contains(name, li)") == ["1", "2", "3"]
    assert overlaps.of([parse("name IS SET"), parse("ends(name, li)")]).sizes == [5, 1]


def write_some(oracle, draw):
    edits = []
    for user in draw.sample(USERS, 16):
        values = {name: draw.choice([*TEXTS, None, None]) for name in ("text", "choice")}
        edits.append(records.Edit(user, attributes=values))
        for name, value in values.items():
            oracle.give(name, [user], value)
    records.edit(ADMIN, edits)


def test_every_way_of_asking_agrees_with_plain_python(engine):
    direct([1])
    declare(text="text", choice="choice")
    oracle, draw = Oracle(), random.Random(1)
    write_some(oracle, draw)
    attributes, values = st.sampled_from(["text", "TEXT", "choice"]), st.sampled_from(TEXTS + PARTS)
    leaves = strategies.text_parts(attributes, values) | strategies.conditions(
        st.nothing(), attributes, values, st.nothing()
    )

    @settings(max_examples=25)
    @given(leaves | strategies.queries(leaves))
    def agree(query):
        before = oracle.who(query)
        assert audiences.count(query) == len(before)
        with closing(PinnedAudience.pin(query, [])) as pinned:
            write_some(oracle, draw)
            resumed = PinnedAudience.from_json(json.loads(json.dumps(pinned.to_json())))
            assert set(ids.ids_at(Bitmap(resumed.chunks()).positions())) == before
            assert resumed.count == len(before)
        expected, listed = oracle.who(query), who(to_text(query))
        assert set(listed) == expected and audiences.count(query) == len(expected)
        assert id_pages.page(query, 5).ids == listed[:5]
        one_by_one = [audiences.check(query, [user])[0] for user in USERS]
        assert one_by_one == audiences.check(query, USERS) == [user in expected for user in USERS]

    agree()
    asked = ["contains(text, li)", 'text != "ann li"', "NOT ends(choice, li)", "text IS SET"]
    for number, text in enumerate(asked):
        saved.put(ADMIN, str(number), text)
        snapshots.take(ADMIN, str(number), parse(text))
    drawn = [oracle.who(parse(text)) for text in asked]
    for _round in range(2):
        now = [oracle.who(parse(text)) for text in asked]
        for user in USERS:
            assert audiences.segments_of(user) == [str(n) for n in range(4) if user in now[n]]
        write_some(oracle, draw)
    assert [set(who(f"snapshot({number})")) for number in range(4)] == drawn


def test_a_part_may_match_thousands_of_choices(store):
    declare(shop="choice")
    records.edit(
        ADMIN, [records.Edit(str(n), attributes={"shop": f"no. {n}"}) for n in range(2500)]
    )
    assert count("starts(shop, no)") == count("starts(shop, no)") == 2500
    assert audiences.check(parse("starts(shop, no)"), ["2499"]) == [True]
