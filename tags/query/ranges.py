"""Conditions on numbers and dates, as circuits over their bit planes."""

import math
from collections.abc import Callable, Collection
from datetime import date
from fractions import Fraction

from tags.bitmaps import planes
from tags.query import arithmetic, values
from tags.query.circuit import NOBODY, Circuit, Wire
from tags.query.program import Source
from tags.query.tree import Comparison, Test

EPOCH = date(1970, 1, 1).toordinal()  # A date is stored as its number of days from here.

# For a value as written: the least stored value not below it, and the greatest not above it.
Edges = tuple[int, int]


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
    ends: list[Fraction] = [values.number(text, position) * unit for text in test.values]
    if ends[0] > ends[-1]:
        raise values.backwards(position)
    return math.ceil(ends[0]), math.floor(ends[-1])


def date_edges(test: Test, today: int, position: int) -> Edges:
    first, last = values.range_span(test.values[0], test.values[-1], today, position)
    # Up to just before the next day, so that comparing needs no plane of a fraction.
    return (first - EPOCH) * planes.UNIT, (last + 1 - EPOCH) * planes.UNIT - 1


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
            return circuit.both(
                ~negative, arithmetic.at_least(circuit, code, planes.code_of(least))
            )
        return ~circuit.both(
            negative, arithmetic.at_least(circuit, code, planes.code_of(1 - least))
        )

    return circuit.both(load(0), passing(circuit, comparison, edges, reaching))
