"""The filters of a line's events, as rows under it: "where category is shoes and amount is …"."""

from collections.abc import Sequence
from dataclasses import replace

from tags.query import printer, tree
from tags.query.compiler import Catalogue
from tags.query.errors import gettext_noop as _
from tags.query.functions.texts import TEXT_FUNCTIONS, HasText
from tags.query.names import name_key
from tags.query.sentences import Sentence
from tags.query.tree import Comparison, Event, HasValue, InRange, IsSet, Joiner, Named, Query

MOST_VALUES = 50  # A longer list is shown as its text.
_JOINERS = {Joiner.AND.value: _("and"), Joiner.OR.value: _("or")}
# A "-" before a comparison is its opposite.
_LISTS = {"in": _("is"), "-in": _("is not")}
_PRESENCE = {"set": _("has a value"), "-set": _("has no value")}
_PARTS = {
    "contains": _("contains"),
    "-contains": _("does not contain"),
    "starts": _("starts with"),
    "-starts": _("does not start with"),
    "ends": _("ends with"),
    "-ends": _("does not end with"),
}


def properties(event: Event, sentence: Sentence, catalogue: Catalogue) -> dict[str, str]:
    """The names of those that the reader may ask about, by key."""
    known = catalogue.properties(event) if catalogue.knows(event) else {}
    readable = (key for key in sorted(known) if sentence.sees_private or not known[key].is_private)
    return {key: known[key].name for key in readable}


def write(events: Sequence[Event], sentence: Sentence, catalogue: Catalogue) -> list[Query | None]:
    """One picker for them all, and a row for each that has a filter. Returns their filters."""
    if any(properties(event, sentence, catalogue) for event in events):
        sentence.picker("filter", _("+ Filter"), "pick-filter", [("event", e.name) for e in events])
    filters = []
    for index, event in enumerate(events):
        with sentence.part(field_of(index)) as row:
            filters.append(_row(event, label_of(events, index), row, catalogue))
    return filters


def field_of(index: int) -> str:
    return f"where{index}"


def label_of(events: Sequence[Named], index: int) -> str:
    """What tells one of a line's events from the others. A lone one needs none."""
    keys = [name_key(event.name) for event in events]
    place = f" ({index + 1})" if keys.count(keys[index]) > 1 else ""
    return events[index].name + place if keys[1:] else ""


def _row(event: Event, label: str, sentence: Sentence, catalogue: Catalogue) -> Query | None:
    usual, clauses = Joiner.AND, [event.filter] if event.filter else []
    if isinstance(event.filter, tree.Group) and event.filter.joiner in _JOINERS:
        usual, clauses = event.filter.joiner, list(event.filter.queries)
    joiner, kept = usual, list[Query]()
    if not clauses:
        return tree.joined(joiner, kept) if (kept := sentence.added("clauses")) else None
    with sentence.together("where"):
        for index, clause in enumerate(clauses):
            with sentence.together("clause"):
                if label and not index:
                    sentence.chip(label)
                if index == 1:
                    about = _("How the filters combine")
                    joiner = Joiner(sentence.select("joiner", _JOINERS, about, usual))
                else:
                    sentence.say(_JOINERS[joiner] if index else _("where"))
                with sentence.part(str(index)) as part:
                    clause = _clause(event, clause, part, catalogue)
                if not sentence.removes("clauses", str(index), _("Remove this filter")):
                    kept.append(clause)
    kept += sentence.added("clauses")
    return tree.joined(joiner, kept) if kept else None


def _clause(event: Event, clause: Query, sentence: Sentence, catalogue: Catalogue) -> Query:
    """One that its controls have not changed is returned as it was written."""
    plain, negated = _without_not(clause)
    known = catalogue.properties(event) if catalogue.knows(event) else {}
    said = None
    if isinstance(plain, Named) and name_key(plain.name) in known:
        is_number = catalogue.is_number(event, plain)
        match plain:
            case HasValue(values=texts) if len(texts) > MOST_VALUES:
                pass
            case HasValue(values=(_, _, *_)) if is_number:
                said = _texts(event, plain, negated, sentence, _LISTS)
            case HasValue() | IsSet() | InRange() if is_number:
                said = _number(plain, negated, sentence)
            case IsSet():
                said = _texts(event, plain, negated, sentence, _PARTS | _PRESENCE)
            case HasValue() | HasText() if not is_number:
                said = _texts(event, plain, negated, sentence, _LISTS | _PARTS | _PRESENCE)
    if said is None:
        sentence.code(printer.filter_text(clause))
    return clause if said in (None, (plain, negated)) else _with_not(*said)


def _number(usual: Named, negated: bool, sentence: Sentence) -> tuple[Named, bool] | None:
    """None for the opposite of a range, which also lets in what has no value."""
    test: tree.Test | str = "-set" if negated else "set"
    if isinstance(usual, InRange):
        if negated:
            return None
        test = usual.test
    elif isinstance(usual, HasValue):
        test = tree.Test(Comparison.UNEQUAL if negated else Comparison.EQUAL, usual.values)
    sentence.name(usual.name)
    if isinstance(test := sentence.count(test, "text", _PRESENCE), str):
        return IsSet(usual.name), test != "set"
    if test.comparison in (Comparison.EQUAL, Comparison.UNEQUAL):
        return HasValue(usual.name, test.values), test.comparison is Comparison.UNEQUAL
    return InRange(usual.name, test), False


def _texts(
    event: Event, usual: Named, negated: bool, sentence: Sentence, options: dict[str, str]
) -> tuple[Named, bool]:
    word, texts = "set", tuple[str, ...]()
    if isinstance(usual, HasValue):
        word, texts = "in", usual.values
    elif isinstance(usual, HasText):
        word, texts = usual.word, (usual.needle,)
    sentence.name(name := usual.name)
    chosen = sentence.select("test", options, _("Comparison"), "-" * negated + word)
    word, negated = chosen.removeprefix("-"), chosen.startswith("-")
    if word == "set":
        return IsSet(name), negated
    if word == "in":
        texts = sentence.values("values", texts)
        sentence.picker("values", "+", "pick-filter", [("event", event.name), ("property", name)])
        return HasValue(name, texts), negated
    return TEXT_FUNCTIONS[word](name, sentence.text(texts[0] if texts else "", str)), negated


def _without_not(clause: Query) -> tuple[Query, bool]:
    if isinstance(clause, HasValue | IsSet):
        return replace(clause, inverted=False), clause.inverted
    if isinstance(clause, tree.Not) and clause.query.polarity is tree.Polarity.SAME:
        return clause.query, True
    return clause, False


def _with_not(plain: Named, negated: bool) -> Query:
    match plain:
        case HasValue(values=(_,)) | IsSet():
            return replace(plain, inverted=negated)
    return tree.Not(plain) if negated else plain
