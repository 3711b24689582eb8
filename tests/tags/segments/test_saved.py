import pytest

from core.errors import Conflict, NotFound
from tags.models import Segment
from tags.query import compiler
from tags.segments import saved
from tags.store.catalogue import BadQuery
from tests.helpers import ADMIN, tag, who
from tests.tags.store.stored import everything


@pytest.fixture(autouse=True)
def tagged(store):
    tag("a", 1, 2)
    tag("b", 2, 3)


def put(name, text):
    return saved.put(ADMIN, name, text)


def test_a_segment_follows_its_data_and_the_segments_it_uses():
    put("Inner", "a")
    put("outer", "NOT segment(inner)")
    tag("b", 4)
    assert who("segment(outer)") == ["3", "4"]
    assert put("INNER", "b").name == "Inner"
    assert who("segment(outer)") == ["1"]


def test_a_deep_diamond():
    first = put("s0", "a")
    for n in range(1, 26):
        put(f"s{n}", f"(segment(s{n - 1}) OR b) AND segment(s{n - 1})")
    assert who("segment(s25)") == ["1", "2"]
    assert len(first.dependants()) == 25


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("x", "a OR segment(z)", "Position 6: .*“z” → “y” → “x” → “z”"),
        ("x", "segment(X)", "“X” → “X”"),
        ("new", "segment(new)", "“new” → “new”"),
        ("x", "a   or   c", "Position 10: There is no tag “c”"),
        ("x", "", "empty"),
    ],
)
def test_a_bad_query_is_refused_and_changes_nothing(name, text, said):
    put("x", "a")
    put("y", "segment(x)")
    put("z", "segment(y)")
    before = everything()
    with pytest.raises(BadQuery, match=said):
        put(name, text)
    assert everything() == before


def test_no_segment_is_left_too_deep_to_use(monkeypatch):
    monkeypatch.setattr(compiler, "MAX_DEPTH", 3)
    put("x", "NOT a")
    put("y", "segment(x)")
    for name, text in (("x", "NOT NOT a"), ("z", "segment(y)")):
        with pytest.raises(BadQuery, match="too large"):
            put(name, text)
    assert who("segment(y)") == ["3"]


def test_renaming_rewrites_references_but_not_a_tag_of_that_name():
    inner = put("a", "b")
    put("outer", "segment(A) AND NOT a")
    saved.save(ADMIN, 'The "best"', "b", pk=inner.pk)
    assert saved.named("outer").query == r'segment("The \"best\"") AND NOT a'
    assert who("segment(outer)") == ["3"]


def test_a_taken_name_is_refused():
    put("x", "a")
    other = put("y", "b")
    for pk in (None, other.pk):
        with pytest.raises(Conflict):
            saved.save(ADMIN, "X", "b", pk=pk)


def test_duplicates_get_free_names():
    original = saved.save(ADMIN, "x", "a", "Why")
    copies = [saved.duplicate(ADMIN, original) for _ in range(2)]
    assert [(copy.name, copy.query, copy.description) for copy in copies] == [
        ("x (copy)", "a", "Why"),
        ("x (copy 2)", "a", "Why"),
    ]


def test_a_segment_can_be_deleted_once_nothing_uses_it():
    inner = put("inner", "a")
    put("outer", "segment(inner)")
    with pytest.raises(Conflict, match="“outer”"):
        saved.delete(ADMIN, inner)
    put("outer", "b")
    saved.delete(ADMIN, inner)
    assert Segment.objects.get().name == "outer"
    with pytest.raises(NotFound):
        saved.save(ADMIN, "inner", "a", pk=inner.pk)
