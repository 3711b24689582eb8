"""Trees to one program."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from typing import Any, Protocol, TypeVar

from tags.query import ranges, tree
from tags.query.circuit import EVERYBODY, NOBODY, Circuit, Wire
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.program import Program, Source, TextSource
from tags.query.tree import Joiner, Named, Query, TextTest

MAX_DEPTH = 150
MAX_STEPS = 100_000
MAX_RANKINGS = 5  # One inside another.

T = TypeVar("T")


class AttributeType(Protocol):
    lists_values: bool  # Each value has a bitmap of its own.
    keeps_text: bool  # Its values are in blocks, and a condition on them is a `TextSource`.
    scale: ranges.Scale | None  # None if its values have no order.


class Property(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_private(self) -> bool: ...


class Catalogue(Protocol):
    """What names mean. Each method but `knows` raises an error for a name that means nothing."""

    def knows(self, named: Named) -> bool: ...
    def target(self, named: Named) -> int: ...
    def type(self, attribute: Named) -> AttributeType: ...
    def choices(self, condition: tree.HasValue) -> list[Source]: ...
    def choices_passing(self, source: TextSource) -> list[Source]: ...
    def is_number(self, event: Named, property: Named) -> bool: ...
    def properties(self, event: Named) -> Mapping[str, Property]: ...
    def require_detail(self, event: Named, first: int) -> None:
        """That none of its occurrences from this day on has expired."""

    def event_names(self) -> list[str]: ...
    def group(self, tag: Named) -> str: ...
    def tags_in(self, group: str) -> set[int]: ...
    def segment(self, named: Named) -> Query: ...
    def require_public(self, query: Query) -> None: ...
    def suppressing(self, channel: str) -> list[Source]: ...
    def today(self) -> int: ...
    def parts(self, target: int) -> frozenset[int]:
        """Those that have users."""


def compile_queries(queries: Sequence[Query], catalogue: Catalogue) -> Program:
    """A program with one output for each query. What they have in common is computed once."""
    compiler = Compiler(catalogue)
    return compiler.circuit.program([compiler.wire(query) for query in queries])


class Compiler:
    """A function's `compile` is given this, and returns the wire of its users."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.circuit = circuit = Circuit()
        self.open_segments: list[Named] = []  # Those being spelled out, outermost first.
        self._joins = {
            Joiner.AND: circuit.both,
            Joiner.OR: circuit.either,
            Joiner.XOR: circuit.differ,
        }
        self._folds: dict[object, tuple[tuple[Query, ...], Any]] = {}
        self._made: dict[Hashable, Any] = {}
        self._depth = self._rankings = 0
        self._most_nodes = MAX_STEPS

    def wire_apart(self, query: Query) -> Wire:
        """Earlier queries share their work with it, but do not count towards its size."""
        self._most_nodes = len(self.circuit) + MAX_STEPS
        return self.wire(query)

    def wire(self, query: Query) -> Wire:
        self._check_size(self._depth)
        self._depth += 1
        if not isinstance(query, tree.Condition):
            wire = self._compiled(query)
        elif query in self._made:
            wire = self._made[query]
        else:
            wire = self._made[query] = self._compiled(query)
            self._check_size()
        self._depth -= 1
        return wire

    def program_within(self, query: Query, position: int) -> Program:
        """A program of its own, for a source to hold. It counts towards this one's size."""
        if self._rankings == MAX_RANKINGS:
            message = _("top(…) may nest %(limit)s deep, also through segments. Simplify it.")
            position = self.open_segments[0].position if self.open_segments else position
            raise QueryError(message, position, limit=MAX_RANKINGS)
        inner = Compiler(self.catalogue)
        inner.open_segments, inner._depth = self.open_segments, self._depth
        inner._rankings, inner._most_nodes = self._rankings + 1, self._room()
        program = inner.circuit.program([inner.wire(query)])
        self._most_nodes = len(self.circuit) + inner._room()
        return program

    def _room(self) -> int:
        return self._most_nodes - len(self.circuit)

    def load(self, named: Named, part: int = 0) -> Wire:
        return self.circuit.load(Source(self.catalogue.target(named), part))

    def once(self, make: Callable[["Compiler", Any], T], key: Hashable) -> T:
        """`make(compiler, key)`, shared by all the conditions that ask for it."""
        if (make, key) not in self._made:
            self._made[make, key] = make(self, key)
        return self._made[make, key]

    def fold(self, step: Callable[[T, Wire], T], parts: tuple[Query, ...], start: T) -> T:
        """`reduce` over the parts' wires. It reuses the result for all but the last part, if any.

        The builder counts a, then a AND b, then a AND b AND c, so each line costs one more step.
        """
        key = tuple(map(id, parts))
        done, start = self._folds.get((step, key[:-1]), ((), start))
        folded = reduce(step, [self.wire(part) for part in parts[len(done) :]], start)
        self._folds[step, key] = parts, folded  # Holding the parts keeps their ids from reuse.
        return folded

    def _check_size(self, depth: int = 0) -> None:
        if depth > MAX_DEPTH or len(self.circuit) > self._most_nodes:
            raise QueryError(
                _(
                    "With its segments and days spelled out, this query is too large: it may have"
                    " %(levels)s levels and %(steps)s operations. Simplify it."
                ),
                self.open_segments[0].position if self.open_segments else 0,
                levels=MAX_DEPTH,
                steps=f"{MAX_STEPS:,}",
            )

    def _compiled(self, query: Query) -> Wire:
        match query:
            case tree.Not(inner):
                return ~self.wire(inner)
            case tree.Group(joiner, parts):
                start = EVERYBODY if joiner is Joiner.AND else NOBODY
                return self.fold(self._joins[joiner], parts, start)
            case tree.PublicOnly(inner):
                self.catalogue.require_public(inner)
                return self._compiled(inner)
            case tree.Everyone():
                return EVERYBODY
            case tree.HasTag():
                return self.load(query)
            case tree.IsSet(inverted=inverted):
                return ~self.load(query) if inverted else self.load(query)
            case tree.HasValue(inverted=inverted):
                return ~self._among(query) if inverted else self._among(query)
            case tree.InRange(test=test):
                return self._in_range(query, test)
            case tree.Suppressed(channel):
                return self.circuit.union(self.catalogue.suppressing(channel))
            case tree.Stored(target, part):
                return self.circuit.load(Source(target, part))
            case tree.Call():
                return query.compile(self)
        raise TypeError(query)

    def _among(self, condition: tree.HasValue) -> Wire:
        if self.catalogue.type(condition).lists_values:
            return self.circuit.union(self.catalogue.choices(condition))
        if self.catalogue.type(condition).keeps_text:
            keys = tuple(sorted(set(map(name_key, condition.values)) - {""}))
            source = TextSource(self.catalogue.target(condition), TextTest.IS, keys)
            return self.circuit.load(source) if keys else NOBODY
        found = NOBODY
        for value in condition.values:
            equal = self._in_range(condition, tree.Test(tree.Comparison.EQUAL, (value,)))
            found = self.circuit.either(found, equal)
            self._check_size()
        return found

    def _in_range(self, condition: Named, test: tree.Test) -> Wire:
        kind = self.catalogue.type(condition)
        if not kind.scale:
            unordered = _(
                "“%(name)s” holds choices, which have no order. Use = or IN, or convert it"
                " to a number or a date on its page."
            )
            texts = _("“%(name)s” holds text. Use =, IN, contains(…), starts(…) or ends(…).")
            other = texts if kind.keeps_text else _("“%(name)s” cannot be compared so.")
            message = unordered if kind.lists_values else other
            raise QueryError(message, condition.position, name=condition.name)
        edges = kind.scale.edges(test, self.catalogue.today(), condition.position)
        target = self.catalogue.target(condition)
        parts = self.catalogue.parts(target)
        return ranges.in_range(self.circuit, target, parts, test.comparison, edges)
