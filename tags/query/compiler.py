"""Trees to one program."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

from tags.bitmaps.periods import Calendar
from tags.query import arithmetic, ranges, tree
from tags.query.behaviour import Behaviour
from tags.query.circuit import EVERYBODY, NOBODY, Circuit, Wire
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.program import Program, Source
from tags.query.tree import Joiner, Query

MAX_DEPTH = 150
MAX_STEPS = 100_000

T = TypeVar("T")


class Catalogue(Protocol):
    """What names mean. Each method raises an error for a name that means nothing."""

    def target(self, condition: tree.Named) -> int: ...

    def holds(self, condition: tree.Named) -> str:
        """Of an attribute: choice, number or date."""

    def parts(self, target: int) -> set[int]:
        """Those that have users."""

    def tag_group(self, condition: tree.Only) -> set[int]: ...

    def suppressing(self) -> list[Source]: ...

    def today(self) -> int: ...

    def choices(self, condition: tree.HasValue) -> list[Source]: ...

    def segment(self, condition: tree.InSegment) -> Query: ...


def compile_queries(queries: Sequence[Query], catalogue: Catalogue) -> Program:
    """A program with one output for each query. What they have in common is computed once."""
    compiler = _Compiler(catalogue)
    return compiler.circuit.program([compiler.wire(query, 0) for query in queries])


class _Compiler:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.circuit = circuit = Circuit()
        self._joins = {
            Joiner.AND: circuit.both,
            Joiner.OR: circuit.either,
            Joiner.XOR: circuit.differ,
        }
        self._plus = partial(arithmetic.plus, circuit)
        self._folds: dict[object, tuple[tuple[Query, ...], Any]] = {}
        self._conditions: dict[tree.Condition, Wire] = {}
        self._events: dict[int, Behaviour] = {}
        self._open_segments: list[tree.InSegment] = []

    def wire(self, query: Query, depth: int) -> Wire:
        self._check_size(depth)
        if isinstance(query, tree.Not):
            return ~self.wire(query.query, depth + 1)
        if isinstance(query, tree.Group):
            start = EVERYBODY if query.joiner is Joiner.AND else NOBODY
            return self._fold(self._joins[query.joiner], query.queries, start, depth)
        if isinstance(query, tree.AtLeast):
            columns = self._fold(self._plus, query.queries, arithmetic.NO_WIRES, depth)
            counted = arithmetic.total(self.circuit, columns)
            return arithmetic.at_least(self.circuit, counted, query.count)
        if query not in self._conditions:
            self._conditions[query] = self._condition(query, depth)
            self._check_size(depth)
        return self._conditions[query]

    def _fold(
        self, step: Callable[[T, Wire], T], parts: tuple[Query, ...], start: T, depth: int
    ) -> T:
        """From the left, so that "how many remain after each condition" goes on from the last."""
        key = tuple(map(id, parts))
        done, start = self._folds.get((step, key[:-1]), ((), start))
        folded = reduce(step, [self.wire(part, depth + 1) for part in parts[len(done) :]], start)
        self._folds[step, key] = parts, folded  # Holding the parts keeps their ids from reuse.
        return folded

    def _check_size(self, depth: int = 0) -> None:
        if depth > MAX_DEPTH or len(self.circuit) > MAX_STEPS:
            raise QueryError(
                _(
                    "With its segments and days spelled out, this query is too large: it may have"
                    " %(levels)s levels and %(steps)s operations. Simplify it."
                ),
                self._open_segments[0].position if self._open_segments else 0,
                levels=MAX_DEPTH,
                steps=f"{MAX_STEPS:,}",
            )

    def _condition(self, condition: tree.Condition, depth: int) -> Wire:
        match condition:
            case tree.Everyone():
                return EVERYBODY
            case tree.HasTag():
                return self.circuit.load(Source(self.catalogue.target(condition)))
            case tree.IsSet(inverted=inverted):
                wire = self.circuit.load(Source(self.catalogue.target(condition)))
                return ~wire if inverted else wire
            case tree.HasValue(inverted=inverted):
                return ~self._among(condition) if inverted else self._among(condition)
            case tree.InRange(test=test):
                return self._in_range(condition, test)
            case tree.InSnapshot():
                return self.circuit.load(Source(self.catalogue.target(condition), condition.part))
            case tree.Suppressed():
                return self.circuit.union(self.catalogue.suppressing())
            case tree.Stored(target, part):
                return self.circuit.load(Source(target, part))
            case tree.Only():
                return self._only(condition)
            case tree.OnEvent():
                behaviour = self._behaviour(self.catalogue.target(condition))
                return behaviour.wire(condition, self.catalogue.today())
            case tree.InSegment():
                return self._segment(condition, depth)
        raise TypeError(condition)

    def _among(self, condition: tree.HasValue) -> Wire:
        if self.catalogue.holds(condition) == "choice":
            return self.circuit.union(self.catalogue.choices(condition))
        found = NOBODY
        for value in condition.values:
            equal = self._in_range(condition, tree.Test(tree.Comparison.EQUAL, (value,)))
            found = self.circuit.either(found, equal)
            self._check_size()
        return found

    def _in_range(self, condition: tree.Named, test: tree.Test) -> Wire:
        match self.catalogue.holds(condition):
            case "number":
                edges = ranges.number_edges(test, condition.position)
            case "date":
                edges = ranges.date_edges(test, self.catalogue.today(), condition.position)
            case _:
                raise QueryError(
                    _(
                        "“%(name)s” holds choices, which have no order. Use = or IN, or convert it"
                        " to a number or a date on its page."
                    ),
                    condition.position,
                    name=condition.name,
                )
        target = self.catalogue.target(condition)
        parts = self.catalogue.parts(target)
        return ranges.in_range(self.circuit, target, parts, test.comparison, edges)

    def _only(self, condition: tree.Only) -> Wire:
        wanted = [self.catalogue.target(tag) for tag in condition.tags]
        others = self.circuit.union(map(Source, self.catalogue.tag_group(condition) - set(wanted)))
        return reduce(self.circuit.both, (self.circuit.load(Source(t)) for t in wanted), ~others)

    def _behaviour(self, target: int) -> Behaviour:
        if target not in self._events:
            calendar = Calendar(self.catalogue.parts(target))
            self._events[target] = Behaviour(self.circuit, target, calendar)
        return self._events[target]

    def _segment(self, condition: tree.InSegment, depth: int) -> Wire:
        keys = [name_key(segment.name) for segment in self._open_segments]
        if name_key(condition.name) in keys:
            cycle = [*self._open_segments[keys.index(name_key(condition.name)) :], condition]
            raise QueryError(
                _("A segment cannot depend on itself: %(cycle)s. Remove one of these references."),
                self._open_segments[0].position,
                cycle=" → ".join(f"“{segment.name}”" for segment in cycle),
            )
        self._open_segments.append(condition)
        wire = self.wire(self.catalogue.segment(condition), depth + 1)
        self._open_segments.pop()
        return wire
