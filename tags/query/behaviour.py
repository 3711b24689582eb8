"""Conditions on events, as circuits over their days."""

from functools import cache, reduce
from itertools import groupby

from tags.bitmaps.periods import Calendar
from tags.query import arithmetic, ranges, tree, values
from tags.query.circuit import EVERYBODY, NOBODY, Circuit, Wire
from tags.query.program import Source


class Behaviour:
    """One event in one circuit. Only days that have users cost anything."""

    def __init__(self, circuit: Circuit, target: int, calendar: Calendar) -> None:
        self._circuit, self._target, self._calendar = circuit, target, calendar
        self._did, self._tally = cache(self._any_of), cache(self._tally_of)

    def wire(self, condition: tree.OnEvent, today: int) -> Wire:
        first, last = values.window_span(condition.window, today, condition.position)
        start, end = values.ALL_TIME
        match condition:
            case tree.First():
                return self._circuit.both(self._did(first, last), ~self._did(start, first - 1))
            case tree.Latest():
                return self._circuit.both(self._did(first, last), ~self._did(last + 1, end))
            case tree.Measured(test=test):
                measure = self._days if isinstance(condition, tree.Days) else self._streak

                def reaching(least: int) -> Wire:
                    if least <= 1:
                        return self._did(first, last) if least == 1 else EVERYBODY
                    return measure(first, last, least)

                edges = ranges.number_edges(test, condition.position, unit=1)
                return ranges.passing(self._circuit, test.comparison, edges, reaching)
        return self._did(first, last)

    def _any_of(self, first: int, last: int) -> Wire:
        parts = self._calendar.cover(first, last)
        return self._circuit.union(Source(self._target, part) for part in parts)

    def _tally_of(self, first: int, last: int) -> list[Wire]:
        return arithmetic.tally(self._circuit, map(self._day, self._calendar.between(first, last)))

    def _days(self, first: int, last: int, least: int) -> Wire:
        return arithmetic.at_least(self._circuit, self._tally(first, last), least)

    def _streak(self, first: int, last: int, least: int) -> Wire:
        numbered = enumerate(self._calendar.between(first, last))
        unbroken = groupby(numbered, lambda pair: pair[1] - pair[0])
        runs = (
            arithmetic.in_a_row(self._circuit, [self._day(day) for _, day in days], least)
            for _, days in unbroken
        )
        return reduce(self._circuit.either, runs, NOBODY)

    def _day(self, day: int) -> Wire:
        return self._circuit.load(Source(self._target, day))
