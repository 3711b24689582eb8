"""Trees to one program."""

from collections.abc import Sequence
from functools import reduce
from typing import Protocol

from tags.query import tree
from tags.query.circuit import EVERYBODY, Circuit, Wire
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.program import Program, Source
from tags.query.tree import Joiner, Query

MAX_DEPTH = 150
MAX_STEPS = 100_000


class Catalogue(Protocol):
    """What names mean. Each method raises an error for a name that means nothing."""

    def target(self, condition: tree.Named) -> int: ...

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
        self._conditions: dict[tree.Condition, Wire] = {}
        self._open_segments: list[tree.InSegment] = []

    def wire(self, query: Query, depth: int) -> Wire:
        if depth > MAX_DEPTH or len(self.circuit) > MAX_STEPS:
            raise QueryError(
                _("With its segments spelled out, this query is too large. Simplify them."),
                self._open_segments[0].position if self._open_segments else 0,
            )
        if isinstance(query, tree.Not):
            return ~self.wire(query.query, depth + 1)
        if isinstance(query, tree.Group):
            # Folding from the left lets "how many remain after each condition" share its steps.
            parts = [self.wire(part, depth + 1) for part in query.queries]
            return reduce(self._joins[query.joiner], parts)
        if query not in self._conditions:
            self._conditions[query] = self._condition(query, depth)
        return self._conditions[query]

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
                wire = self.circuit.union(self.catalogue.choices(condition))
                return ~wire if inverted else wire
            case tree.InSegment():
                return self._segment(condition, depth)
        raise TypeError(condition)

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
