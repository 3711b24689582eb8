"""`times`, `sum`, `distinct`, `avg`, `min` and `max`: a number from each user's occurrences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from tags.bitmaps import planes
from tags.query import occurrence_sources as sources
from tags.query import ranges, tree, values
from tags.query.circuit import NOBODY, Circuit, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError, ngettext
from tags.query.errors import gettext_noop as _
from tags.query.functions import filters, predicates, selections
from tags.query.names import name_key
from tags.query.occurrence_sources import Kind, MeasureSource
from tags.query.sentences import Sentence, words_of
from tags.query.spec import (
    EVENT,
    PROPERTY,
    TEST,
    WINDOW,
    Argument,
    Explanation,
    Function,
    Menu,
    Reading,
)
from tags.query.tree import Comparison, Condition, Polarity

ANY = tree.Test(Comparison.AT_LEAST, ("1",))
_COMPARED = TEST._replace(missing=_("%(word)s(…) is a number. Compare it, as in %(word)s(…) >= 3."))


@dataclass(frozen=True)
class InWindow(Function, tree.Event):
    """A function of an event, with its filter, and a window. The builder lists each `verb`."""

    window: tree.Window = None

    arguments: ClassVar[tuple[Argument, ...]] = (EVENT, WINDOW)
    menu: ClassVar[Menu | None] = None
    points_at_name = True
    verb: ClassVar[str]

    def selection(self, catalogue: Catalogue) -> sources.Selection:
        return selections.in_window(catalogue, self, self.window)

    def readings(self, catalogue: Catalogue) -> Sequence[Reading]:
        return [Reading(self, self.window, self.needs_occurrences)]

    @property
    def needs_occurrences(self) -> bool:
        return True

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        return self.line(self, sentence, catalogue)

    def line(self, usual: Condition, sentence: Sentence, catalogue: Catalogue) -> Condition:
        """`usual` is this, or the `Predicate` whose subject it is."""
        verbs = {
            word: each.verb
            for word, each in sentence.functions.items()
            if issubclass(each, InWindow) and each.can_ask(self, sentence, catalogue)
        }
        function = sentence.functions[sentence.select("verb", verbs, _("What to ask"), self.word)]
        subject = function.subject(self, sentence, catalogue)
        window = sentence.window(self.window)
        with sentence.aside() as rows:
            [passing] = filters.write([self], sentence, catalogue)
        said = replace(subject, window=window, filter=passing).ending(usual, sentence, catalogue)
        sentence.pieces += rows
        return said

    @classmethod
    def can_ask(cls, usual: "InWindow", sentence: Sentence, catalogue: Catalogue) -> bool:
        return True

    @classmethod
    def subject(cls, usual: "InWindow", sentence: Sentence, catalogue: Catalogue) -> Self:
        """Write what stands between the verb and the window."""
        sentence.chip(usual.name)
        return cls(usual.name)

    def ending(self, usual: Condition, sentence: Sentence, catalogue: Catalogue) -> Condition:
        """Write what follows the window."""
        return self

    def explain(self, user: Explanation) -> None:
        say_occurrences(user, self, self.window)


def say_occurrences(user: Explanation, event: tree.Event, window: tree.Window) -> None:
    """How many the user has in the window, or else when the last one was."""
    catalogue, said = user.catalogue, {"event": event.name}
    if found := user.figures.occurred(selections.in_window(catalogue, event, window)):
        words = ngettext(
            "“%(event)s” %(count)s time, on %(last)s",
            "“%(event)s” %(count)s times, latest on %(last)s",
            found.times,
        )
        said["count"] = f"{found.times:,}"
    elif window and (found := user.figures.occurred(selections.ever(catalogue, event))):
        words = _("No “%(event)s” in the window. The latest was on %(last)s")
    else:
        say_none(user, event)
        return
    user.say(words, said | {"last": found.last.text}, event, found.last.day)


def say_none(user: Explanation, event: tree.Event) -> None:
    if event.filter and user.days(event):
        user.say(_("No “%s” of theirs passes the filter"), event.name)
    else:
        user.say(_("Never did “%s”"), event.name)


@dataclass(frozen=True)
class Measure(InWindow):
    """A number for each user, and a test of it.

    Alone, as in `top` or a column, its `test` is `ANY` and means nothing, and it is written as
    `call_text`.
    """

    test: tree.Test = ANY

    arguments: ClassVar[tuple[Argument, ...]] = (EVENT, WINDOW, _COMPARED)
    kind: ClassVar[Kind]
    figure: ClassVar[str] = ""  # How Why says a user's number.
    unit: ClassVar[str] = ""  # Words after the number in the builder.

    @property
    def polarity(self) -> Polarity:
        """What more occurrences do to a user."""
        if self.kind.counts or self.kind is Kind.SUM:
            if self.test.comparison in (Comparison.BELOW, Comparison.AT_MOST):
                return Polarity.OPPOSITE
            if self.test.comparison in (Comparison.ABOVE, Comparison.AT_LEAST):
                below_zero = values.plain(self.test.values[0]).startswith("-")
                return Polarity.MIXED if below_zero else Polarity.SAME
        return Polarity.MIXED

    def measure(self, catalogue: Catalogue) -> sources.Measure:
        return sources.Measure(self.kind, self.selection(catalogue))

    def compile(self, compiler: Compiler) -> Wire:
        measure, circuit = self.measure(compiler.catalogue), compiler.circuit
        comparison = self.test.comparison
        if self.kind is Kind.AVG:
            low, high = ranges.ends(comparison, *ranges.exact_ends(self.test, self.position))
            strict = comparison in (Comparison.ABOVE, Comparison.BELOW)
            inside = _load(circuit, MeasureSource(measure, low, high, strict))
        else:
            unit = 1 if self.kind.counts else planes.UNIT
            edges = ranges.number_edges(self.test, self.position, unit)
            inside = in_range(circuit, measure, *ranges.bounds(comparison, edges))
        return ~inside if comparison is Comparison.UNEQUAL else inside

    def ending(self, usual: Condition, sentence: Sentence, catalogue: Catalogue) -> Condition:
        more = predicates.endings(self, usual, sentence, catalogue)
        first: tree.Test | str = usual.test if isinstance(usual, Measure) else ANY
        if isinstance(usual, predicates.Predicate):
            first = usual.word
        with sentence.together():
            test = sentence.count(first, "number" if self.kind.counts else "text", words_of(more))
            sentence.say("" if isinstance(test, str) else self.unit)
        return more[test].write() if isinstance(test, str) else replace(self, test=test)

    def explain(self, user: Explanation) -> None:
        if self.figure:
            if (number := user.figures.number(self.measure(user.catalogue))) is None:
                user.say(_("No value"))
            else:
                user.say(self.figure, number)
        super().explain(user)


def in_range(circuit: Circuit, measure: sources.Measure, low: int | None, high: int | None) -> Wire:
    """A range that holds 0 has those without an occurrence, so it is all but what lies outside."""
    source = MeasureSource(measure, low, high)
    if not (measure.kind.none_is_zero and source.holds(0)):
        return _load(circuit, source)
    below = NOBODY if low is None else _load(circuit, MeasureSource(measure, None, low - 1))
    above = NOBODY if high is None else _load(circuit, MeasureSource(measure, high + 1, None))
    return ~circuit.either(below, above)


def with_any(circuit: Circuit, selection: sources.Selection) -> Wire:
    return in_range(circuit, sources.Measure(Kind.TIMES, selection), 1, None)


def _load(circuit: Circuit, source: MeasureSource) -> Wire:
    least = 0 if source.low is None and source.measure.kind.counts else source.low
    if source.high is not None and least is not None and source.high < least:
        return NOBODY
    return circuit.load(source) if source.measure.selection.days else NOBODY


class Times(Measure):
    word, kind, verb = "times", Kind.TIMES, _("Number of times")


@dataclass(frozen=True)
class OfProperty(Measure, tree.EventProperty):
    arguments = (PROPERTY, WINDOW, _COMPARED)

    def measure(self, catalogue: Catalogue) -> sources.Measure:
        selection = self.selection(catalogue)
        if not catalogue.is_number(self, self.of) and self.kind is not Kind.DISTINCT:
            message = _("%(word)s(…) takes numbers, and “%(name)s” holds text. Try distinct(…).")
            raise QueryError(message, self.of.position, word=self.word, name=self.of.name)
        return sources.Measure(self.kind, selection, name_key(self.of.name))

    @classmethod
    def can_ask(cls, usual: InWindow, sentence: Sentence, catalogue: Catalogue) -> bool:
        return isinstance(usual, cls) or bool(cls._suitable(usual, sentence, catalogue))

    @classmethod
    def subject(cls, usual: InWindow, sentence: Sentence, catalogue: Catalogue) -> Self:
        suitable = cls._suitable(usual, sentence, catalogue)
        own = usual.of.name if isinstance(usual, OfProperty) else ""
        if not isinstance(usual, cls) and name_key(own) not in map(name_key, suitable):
            own = suitable[0]
        with sentence.phrase(_("%(property)s in %(event)s")):
            sentence.slot("property")
            of = sentence.one_name("property", suitable, _("Property"), own)
            sentence.slot("event")
            sentence.chip(usual.name)
        return cls(usual.name, of=tree.Property(of))

    @classmethod
    def _suitable(cls, event: tree.Event, sentence: Sentence, catalogue: Catalogue) -> list[str]:
        return [
            name
            for name in filters.properties(event, sentence, catalogue).values()
            if cls.kind is Kind.DISTINCT or catalogue.is_number(event, tree.Property(name))
        ]


class Sum(OfProperty):
    word, kind, verb, figure = "sum", Kind.SUM, _("Total"), _("Total: %s")


class Distinct(OfProperty):
    word, kind = "distinct", Kind.DISTINCT
    verb, figure = _("Number of different"), _("Different values: %s")


class Avg(OfProperty):
    word, kind, verb, figure = "avg", Kind.AVG, _("Average"), _("Average: %s")


class Min(OfProperty):
    word, kind, verb, figure = "min", Kind.MIN, _("Lowest"), _("Lowest: %s")


class Max(OfProperty):
    word, kind, verb, figure = "max", Kind.MAX, _("Highest"), _("Highest: %s")
