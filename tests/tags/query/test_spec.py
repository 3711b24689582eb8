"""A function that is defined in one module and listed in one table works everywhere."""

import html
from dataclasses import dataclass

import pytest

from accounts.roles import Actor
from core.errors import Conflict
from tags.campaigns import why
from tags.catalogue import conversions, targets
from tags.query import parser, spec, tree
from tags.query.functions import FUNCTIONS, Did
from tags.query.printer import to_text
from tags.segments import saved
from tags.segments.asked import parse_checked
from tags.store.catalogue import BadQuery, parse
from tests.helpers import ADMIN, give, tag, who
from tests.tags.query.exactly import Exactly


@dataclass(frozen=True)
class Unless(spec.Function, tree.Named):
    """`unless(a, query)`, for what `Exactly` lacks: a name of its own, and a query inside."""

    query: tree.Query

    word, refers_to, menu, polarity = "unless", "tag", None, tree.Polarity.OPPOSITE
    arguments = (spec.NAME, spec.QUERY)

    def compile(self, compiler):
        return compiler.circuit.both(compiler.load(self), ~compiler.wire(self.query))

    def sentence(self, sentence, catalogue):
        sentence.chip(self.name)
        return self

    def explain(self, user):
        user.say_value(self)


@pytest.fixture
def registered(store, monkeypatch):
    for word, function in spec.table(Exactly, Unless).items():
        monkeypatch.setitem(FUNCTIONS, word, function)
    tag("a", 1, 2, 3)
    tag("b", 2, 3)
    tag("c d", 3, 4)
    give(1, city="Paris")
    yield
    parser.parse.cache_clear()


def test_it_is_parsed_printed_and_counted(registered):
    query = parse("EXACTLY（2, a,b, “c d”)")
    assert query == Exactly(2, tuple(map(tree.HasTag, ["a", "b", "c d"])))
    assert to_text(query) == 'exactly(2, a, b, "c d")'
    assert who(to_text(query)) == ["2"]
    assert who("unless(a, city = Paris OR exactly(2, b, a))") == []


@pytest.mark.parametrize(
    ("text", "position", "said"),
    [
        ("exactly(two, a)", 9, "whole number"),
        ("a OR exactly(2)", 6, "exactly(…) needs more"),
        ("exactly(1, a OR b)", 14, "“OR” cannot stand here"),
        ("exactly(1, a) > 2", 15, "“>” cannot stand here"),
        ("unless(a, b, a)", 12, "“,” cannot stand here"),
        ("exactly(1, a, z)", 15, "no tag “z”"),
        ("exact(1, a)", 1, "only, exactly, unless"),
    ],
)
def test_its_faults_are_placed(registered, text, position, said):
    with pytest.raises(BadQuery) as caught:
        who(text)
    assert caught.value.position == position and said in caught.value.reason


def test_its_names_follow_renames_and_block_deletions_and_conversions(registered):
    saved.put(ADMIN, "s", "unless(a, exactly(2, a, b))")
    targets.describe(ADMIN, targets.named("tag", "a"), "new", "", "")
    assert saved.named("s").query == "unless(new, exactly(2, new, b))"
    with pytest.raises(Conflict, match="“s”"):
        targets.delete(ADMIN, targets.named("tag", "b"))
    with pytest.raises(Conflict, match="“s”"):
        conversions.convert(ADMIN, targets.named("tag", "b"), conversions.Wish("choice"))
    assert who("segment(s)") == ["1"]


def test_its_polarity_decides_whether_an_unknown_value_is_refused(registered):
    parse_checked(Actor.at_shell(), "unless(a, city != Pariss)")
    with pytest.raises(BadQuery, match="never had the value “Pariss”"):
        parse_checked(Actor.at_shell(), "unless(a, city = Pariss)")


def test_it_is_offered_drawn_and_edited_in_the_builder(registered, admin):
    offered = html.unescape(admin.get("/builder/pick/").text)
    assert "<h3>So many tags</h3>" in offered and 'value="add::exactly(1, a)"' in offered
    page = admin.get("/builder/", {"q": 'exactly(1, a, b, "c d")'})
    assert 'name="c0.count" id="c0.count" value="1"' in page.text

    def edited(count, edit):
        form = {"outline": page.context["outline"], "c0.count": count, "edit": edit}
        return admin.post("/builder/", form, headers={"HX-Request": "true"})

    assert 'value="remove-value:0:c d"' in page.text
    changed = edited("2", "remove-value:0:c d").context
    assert (changed["text"], changed["count"]) == ("exactly(2, a, b)", 2)
    assert "Enter a whole number from 0" in edited("x", "typed::").text


def test_it_is_explained(registered):
    outer, inner = why.explain(parse("unless(a, exactly(2, a, b))"), "1").lines
    assert outer.passed and not inner.passed
    said = [fact.value for fact in inner.facts]
    assert said == ["Has 1 of them", "Has “a”", "Does not have “b”"]
    assert inner.facts[1].origin.change


@pytest.mark.parametrize(
    "part", ["word", "arguments", "polarity", "menu", "compile", "sentence", "explain"]
)
def test_a_missing_part_is_named(part):
    parts = {name: value for name, value in vars(Exactly).items() if not name.startswith("_")}
    del parts[part]
    with pytest.raises(TypeError, match=f"Partial lacks: {part}$"):
        spec.table(type("Partial", (spec.Function,), parts))


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"arguments": (spec.TAG,)}, "one argument for each field"),
        ({"arguments": (spec.WHOLE_NUMBER, spec.NAME)}, "follows renames, in tags"),
        ({"menu": Exactly.menu._replace(lists="tags")}, "a menu of one of"),
        ({"word": "did"}, "a word of its own"),
    ],
)
def test_a_part_that_does_not_fit_is_named(parts, said):
    with pytest.raises(TypeError, match=said):
        spec.table(Did, type("Misfit", (Exactly,), parts))
