"""Random writes and queries give what plain sets give, on every engine."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tags import changes
from tags.catalogue import tagging
from tags.models import Kind, Tag
from tags.query import tree
from tags.query.printer import to_text
from tags.segments import audiences, id_pages, saved
from tags.store import blobs, ids, upkeep
from tags.store.catalogue import BadQuery
from tags.store.drafts import Draft
from tags.users import records
from tests import strategies
from tests.helpers import ADMIN, who
from tests.oracle import Oracle, is_plain, key
from tests.tags.store.stored import assert_sound

TAGS = ["vip", " VIP", "gift card", "and", "会员"]
ATTRIBUTES = ["city", "ＣＩＴＹ", "vip"]
VALUES = ["Paris", "PARIS", "New York", "0"]

tag_names, attribute_names, values = map(st.sampled_from, (TAGS, ATTRIBUTES, VALUES))
_asked = (tag_names, attribute_names, values | st.just("nobody's"))
queries = strategies.queries(strategies.conditions(*_asked, st.sampled_from(["saved", "SAVED"])))
segment_queries = strategies.queries(strategies.conditions(*_asked, st.nothing()))


def edit_members(oracle, name, add, remove):
    remove = sorted(set(remove) - set(add))
    known = len(oracle.users)
    outcome = tagging.edit_members(ADMIN, name, add, remove)
    [effect] = outcome.effects
    assert (effect.added, effect.removed) == oracle.tag(name, add, remove)
    assert outcome.new_users == len(oracle.users) - known


def replace_members(oracle, name, user_ids):
    draft, members = Draft(), ids.assigned(user_ids)
    draft.name_users(members)
    draft.tag(name, add=members)
    draft.clear_others(Kind.TAG, name)
    [effect] = changes.apply(draft, ADMIN, "tag_edited", name=name).effects
    assert (effect.added, effect.removed) == oracle.replace_tag(name, user_ids)


def choose(oracle, name, choices):
    draft = Draft()
    for value, user_ids in choices:
        members = ids.assigned(user_ids)
        draft.name_users(members)
        if value is None:
            draft.choose(name, {}, clear=members)
        else:
            draft.choose(name, {value: members})
        oracle.give(name, user_ids, value)
    changes.apply(draft, ADMIN, "users_edited")


def edit_users(oracle, rows):
    edits = []
    for user_id, tag, adding, attribute, value in rows:
        tags = {"add_tags" if adding else "remove_tags": [tag]}
        edits.append(records.Edit(user_id, attributes={attribute: value}, **tags))
        oracle.tag(tag, **{"add" if adding else "remove": [user_id]})
        oracle.give(attribute, [user_id], value)
    records.edit(ADMIN, edits)


def tag_audience(oracle, name, query, remove):
    tagging.tag_audience(ADMIN, name, query, remove=remove)
    oracle.tag(name, **{"remove" if remove else "add": oracle.who(query)})


def save_segment(oracle, query):
    try:
        saved.put(ADMIN, "saved", to_text(query))
    except BadQuery as refusal:
        assert "has never had the value" in str(refusal)
        asked = [each for each in tree.conditions(query) if isinstance(each, tree.HasValue)]
        assert not all(oracle.who(tree.HasValue(c.name, (v,))) for c in asked for v in c.values)
    else:
        oracle.save_segment("saved", query)


def _step(function, *arguments):
    return st.tuples(st.just(function), *arguments)


_lists, _values = strategies.id_lists, st.none() | values
_row = st.tuples(strategies.user_ids, tag_names, st.booleans(), attribute_names, _values)
steps = st.one_of(
    _step(edit_members, tag_names, _lists, _lists),
    _step(replace_members, tag_names, _lists),
    _step(choose, attribute_names, st.lists(st.tuples(_values, _lists), min_size=1, max_size=3)),
    _step(edit_users, st.lists(_row, min_size=1, max_size=6)),
    _step(tag_audience, tag_names, queries, st.booleans()),
    _step(save_segment, segment_queries),
)


def start():
    """An installation with no users, in which every name is known."""
    upkeep.empty()
    oracle, draft = Oracle(), Draft()
    for name in TAGS:
        draft.tag(name)
        oracle.tag(name)
    for name in ATTRIBUTES:
        draft.choose(name, {})
        oracle.give(name, [], None)
    changes.apply(draft, ADMIN, "users_edited")
    save_segment(oracle, tree.HasTag("vip"))
    return oracle


def assert_same_audience(oracle, query):
    expected, listed = oracle.who(query), who(to_text(query))
    plain = sorted(filter(is_plain, expected), key=int)
    assert len(listed) == len(expected)
    assert not set(listed) ^ expected
    assert listed[: len(plain)] == plain
    assert id_pages.page(query, 5).ids == listed[:5]
    asked = strategies.PLAIN_IDS + strategies.TEXT_IDS
    assert audiences.check(query, asked) == [user_id in expected for user_id in asked]


@settings(max_examples=20)
@given(
    history=st.lists(st.tuples(steps, queries), min_size=4, max_size=8),
    codec=st.sampled_from(["binary", "int64-json"]),
)
def test_writes_and_queries_agree_with_plain_sets(engine, settings, history, codec):
    settings.BITSIFT_CODEC = codec
    oracle = start()
    for (step, *arguments), query in history:
        step(oracle, *arguments)
        asked = [query, *tree.conditions(query)]
        found = audiences.count_each(asked)
        assert found.counts == [len(oracle.who(each)) for each in asked]
        assert found.total == len(oracle.users)

    blobs.forget_cached()
    for _, query in history[-2:]:
        assert_same_audience(oracle, query)
    assert {tag.key: tag.size for tag in Tag.objects.all()} == {
        name: len(members) for name, members in oracle.tags.items()
    }
    for user_id in sorted(oracle.users)[:2]:
        profile = records.profile(user_id)
        assert {tag.key for tag in profile.tags} == {
            name for name, members in oracle.tags.items() if user_id in members
        }
        assert {attribute.key: key(value) for attribute, value in profile.attributes} == {
            name: held[user_id] for name, held in oracle.attributes.items() if user_id in held
        }
    assert_sound()


@pytest.mark.slow
def test_many_queries_over_dense_sparse_and_thin_chunks(engine):
    oracle = start()
    shapes = strategies.PLAIN_IDS + strategies.TEXT_IDS
    numbers = [str(number) for number in range(2**20 - 6000, 2**20 + 6000)]
    edit_members(oracle, "vip", numbers[::2] + shapes[::2], [])
    edit_members(oracle, "gift card", numbers[5000::3] + shapes[::3], [])
    edit_members(oracle, "and", numbers[6000::50] + shapes[1::4], [])
    choose(oracle, "city", [("Paris", numbers[4000:9000]), ("0", numbers[7000::7] + shapes[5:])])

    @settings(max_examples=80)
    @given(queries)
    def agree(query):
        assert not set(who(to_text(query))) ^ oracle.who(query)
        assert audiences.count(query) == len(oracle.who(query))

    agree()
