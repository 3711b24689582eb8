"""Conditions on ordered values, such as numbers and dates: their circuits and their controls."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from datetime import date
from fractions import Fraction
from functools import partial
from typing import TypeVar

from tags.bitmaps import planes
from tags.query import sentences, tree, values
from tags.query.circuit import NOBODY, Circuit, Wire
from tags.query.errors import gettext_noop as _
from tags.query.program import Source
from tags.query.sentences import Ending, Sentence
from tags.query.tree import Comparison, Test

EPOCH = date(1970, 1, 1).toordinal()  # A date is stored as its number of days from here.

# For a value as written: the least stored value not below it, and the greatest not above it.
Edges = tuple[int, int]
N = TypeVar("N", int, Fraction)


class Scale(ABC):
    """How queries and the builder say the values of an attribute type that has an order."""

    first_test: Test  # What "+ Condition" starts with.
    tests = sentences.NUMBER_TESTS  # The builder's comparisons, with their words.

    @abstractmethod
    def edges(self, test: Test, today: int, position: int) -> Edges: ...

    def operand(self, sentence: Sentence, index: int) -> str:
        """Add the controls for one value, and return it as a query writes it."""
        return sentence.number(index, "text")

    def state(self, comparison: str, texts: tuple[str, ...]) -> dict[str, str]:
        """The values with which those controls say these."""
        return sentences.numbered(texts)

    def test(self, sentence: Sentence, chosen: str) -> Test:
        return sentence.test(chosen, partial(self.operand, sentence))

    def sentence(
        self, condition: tree.Named, sentence: Sentence, more: Mapping[str, Ending]
    ) -> tree.Condition:
        """As a function's `sentence`, for a comparison, a list of values, IS SET or `more`."""
        match condition:
            case tree.InRange(test=test):
                comparison, texts = str(test.comparison), test.values
            case tree.HasValue(values=texts):
                comparison = "="
            case _:
                comparison, texts = "set", ()
        listed = str(len(texts) if comparison == "=" else 1)
        sentence.prefill({"test": comparison, "listed": listed, **self.state(comparison, texts)})
        sentence.name(condition.name)
        options = {**self.tests, "set": _("has a value"), **sentences.words_of(more)}
        if (chosen := sentence.select("test", options, _("Comparison"))) in more:
            return more[chosen].write()
        if chosen == "set":
            return tree.IsSet(condition.name)
        if chosen == "=":
            return tree.HasValue(condition.name, sentence.one_of(partial(self.operand, sentence)))
        return tree.InRange(condition.name, self.test(sentence, chosen))


class Numbers(Scale):
    first_test = Test(Comparison.AT_LEAST, ("0",))

    def edges(self, test: Test, today: int, position: int) -> Edges:
        return number_edges(test, position)


class Dates(Scale):
    first_test = Test(Comparison.BETWEEN, ("today-29", "today"))
    tests = {
        "7": _("is within the last 7 days"),
        "14": _("is within the last 14 days"),
        "30": _("is within the last 30 days"),
        "90": _("is within the last 90 days"),
        "last": _("is within the last…"),
        "next": _("is within the next…"),
        "=": _("is"),
        "<": _("is before"),
        "<=": _("is on or before"),
        ">": _("is after"),
        ">=": _("is on or after"),
        "BETWEEN": _("is between"),
    }

    def edges(self, test: Test, today: int, position: int) -> Edges:
        first, last = values.range_span(test.values[0], test.values[-1], today, position)
        # Up to just before the next day, so that comparing needs no plane of a fraction.
        return (first - EPOCH) * planes.UNIT, (last + 1 - EPOCH) * planes.UNIT - 1

    def operand(self, sentence: Sentence, index: int) -> str:
        return sentence.day(str(index), 0 if index else 29)

    def state(self, comparison: str, texts: tuple[str, ...]) -> dict[str, str]:
        state: dict[str, str] = {}
        for field, text in sentences.numbered(texts).items():
            state |= sentences.day_state(field, text)
        # A range with today at one end is said as a number of days.
        match comparison, state:
            case "BETWEEN", {"0": "ago", "0.ago": days, "1": "today"}:
                return state | sentences.length_state("test", int(days) + 1)
            case "BETWEEN", {"0": "today", "1": "ahead", "1.ahead": days}:
                return state | {"test": "next", "length": str(int(days) + 1)}
        return state

    def test(self, sentence: Sentence, chosen: str) -> Test:
        if chosen in sentences.NUMBER_TESTS:
            return super().test(sentence, chosen)
        further = sentence.length(chosen) - 1
        ends = ("today", f"today+{further}") if chosen == "next" else (f"today-{further}", "today")
        return Test(Comparison.BETWEEN, ends)


def passing(
    circuit: Circuit, comparison: Comparison, edges: Edges, reaching: Callable[[int], Wire]
) -> Wire:
    """`reaching(n)` is those whose value is `n` or more."""
    low, high = edges
    match comparison:
        case Comparison.AT_LEAST:
            return reaching(low)
        case Comparison.ABOVE:
            return reaching(high + 1)
        case Comparison.BELOW:
            return ~reaching(low)
        case Comparison.AT_MOST:
            return ~reaching(high + 1)
    inside = circuit.both(reaching(low), ~reaching(high + 1))
    return ~inside if comparison is Comparison.UNEQUAL else inside


def number_edges(test: Test, position: int, unit: int = planes.UNIT) -> Edges:
    low, high = exact_ends(test, position, unit)
    return math.ceil(low), math.floor(high)


def exact_ends(test: Test, position: int, unit: int = planes.UNIT) -> tuple[Fraction, Fraction]:
    written = [values.number(text, position) * unit for text in test.values]
    if written[0] > written[-1]:
        raise values.backwards(position)
    return written[0], written[-1]


def ends(comparison: Comparison, low: N, high: N) -> tuple[N | None, N | None]:
    """Without the one that the comparison leaves open. For != they are those of =."""
    if comparison in (Comparison.AT_LEAST, Comparison.ABOVE):
        return low, None
    return (None, high) if comparison in (Comparison.AT_MOST, Comparison.BELOW) else (low, high)


def bounds(comparison: Comparison, edges: Edges) -> tuple[int | None, int | None]:
    """The least and the greatest whole number that passes, as `ends`."""
    low, high = edges
    if comparison in (Comparison.ABOVE, Comparison.BELOW):
        low, high = high + 1, low - 1
    return ends(comparison, low, high)


def in_range(
    circuit: Circuit, target: int, parts: Collection[int], comparison: Comparison, edges: Edges
) -> Wire:
    """`parts` are those of the attribute that have users."""

    def load(part: int) -> Wire:
        return circuit.load(Source(target, part)) if part in parts else NOBODY

    negative = load(planes.SIGN)
    code = [load(part) for part in range(planes.FIRST_PLANE, max(parts, default=0) + 1)]

    def reaching(least: int) -> Wire:
        if least > 0:
            return circuit.both(~negative, circuit.at_least(code, planes.code_of(least)))
        return ~circuit.both(negative, circuit.at_least(code, planes.code_of(1 - least)))

    return circuit.both(load(0), passing(circuit, comparison, edges, reaching))
