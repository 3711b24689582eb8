"""`times`, `sum`, `distinct`, `avg`, `min` and `max`: a number from each user's occurrences."""

from dataclasses import dataclass
from typing import ClassVar

from tags.bitmaps import planes
from tags.query import occurrence_sources as sources
from tags.query import ranges, tree, values
from tags.query.circuit import NOBODY, Circuit, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import selections
from tags.query.names import name_key
from tags.query.occurrence_sources import Kind, MeasureSource
from tags.query.sentences import Sentence
from tags.query.spec import EVENT, PROPERTY, TEST, WINDOW, Argument, Explanation, Function, Menu
from tags.query.tree import Comparison, Condition, Polarity

ANY = tree.Test(Comparison.AT_LEAST, ("1",))
_COMPARED = TEST._replace(missing=_("%(word)s(…) is a number. Compare it, as in %(word)s(…) >= 3."))


@dataclass(frozen=True)
class InWindow(Function, tree.Event):
    """A function of an event, with its filter, and a window."""

    window: tree.Window = None

    arguments: ClassVar[tuple[Argument, ...]] = (EVENT, WINDOW)
    menu: ClassVar[Menu | None] = None
    points_at_name = True

    def selection(self, catalogue: Catalogue) -> sources.Selection:
        return selections.in_window(catalogue, self, self.window)

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        sentence.chip(self.text())
        return self

    def explain(self, user: Explanation) -> None:
        """Its line says whether the user passes."""


@dataclass(frozen=True)
class Measure(InWindow):
    """A number for each user, and a test of it.

    Alone, as in `top` or a column, its `test` is `ANY` and means nothing, and it is written as
    `call_text`.
    """

    test: tree.Test = ANY

    arguments: ClassVar[tuple[Argument, ...]] = (EVENT, WINDOW, _COMPARED)
    kind: ClassVar[Kind]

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
    word, kind = "times", Kind.TIMES


@dataclass(frozen=True)
class OfProperty(Measure, tree.EventProperty):
    arguments = (PROPERTY, WINDOW, _COMPARED)

    def measure(self, catalogue: Catalogue) -> sources.Measure:
        selection = self.selection(catalogue)
        if not catalogue.is_number(self, self.of) and self.kind is not Kind.DISTINCT:
            message = _("%(word)s(…) takes numbers, and “%(name)s” holds text. Try distinct(…).")
            raise QueryError(message, self.of.position, word=self.word, name=self.of.name)
        return sources.Measure(self.kind, selection, name_key(self.of.name))


class Sum(OfProperty):
    word, kind = "sum", Kind.SUM


class Distinct(OfProperty):
    word, kind = "distinct", Kind.DISTINCT


class Avg(OfProperty):
    word, kind = "avg", Kind.AVG


class Min(OfProperty):
    word, kind = "min", Kind.MIN


class Max(OfProperty):
    word, kind = "max", Kind.MAX
