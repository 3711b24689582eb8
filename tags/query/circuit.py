"""Builds a program from set algebra, doing each distinct operation once, and cuts it down."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cache, reduce
from itertools import accumulate, chain
from typing import Any, NamedTuple

from tags.query.program import ALL_USERS, AnySource, Op, Program, Source, Step

# The number of a value, or `~` that for its complement. Complements are carried along, so that NOT
# is usually free.
Wire = int

NOBODY = 0
EVERYBODY = ~NOBODY
_AND, _OR, _XOR, _AND_NOT = Op

# A sum under way: for each bit, at most two wires that are yet to be added.
Columns = tuple[tuple[Wire, ...], ...]
NO_WIRES: Columns = ()


class Circuit:
    def __init__(self) -> None:
        # A step is a plain tuple here, which is several times quicker to make.
        self._nodes: dict[AnySource | tuple[Op, tuple[int, ...]], int] = {(_OR, ()): NOBODY}
        self._sources: dict[int, AnySource] = {}
        self._all_users = self.load(ALL_USERS)

    def __len__(self) -> int:
        return len(self._nodes)

    def load(self, source: AnySource) -> Wire:
        node = self._nodes.setdefault(source, len(self._nodes))
        self._sources[node] = source
        return node

    def union(self, sources: Iterable[Source]) -> Wire:
        return self.any_of(map(self.load, sources))

    def any_of(self, wires: Iterable[Wire]) -> Wire:
        given = sorted(set(wires))
        nodes = tuple(wire for wire in given if wire > NOBODY)
        plain = nodes[0] if len(nodes) == 1 else self._step(_OR, nodes)
        return reduce(self.either, (wire for wire in reversed(given) if wire < NOBODY), plain)

    def source(self, wire: Wire) -> AnySource | None:
        """The stored bitmap that a wire is, if it is no more than that."""
        return self._sources.get(wire)

    def both(self, a: Wire, b: Wire) -> Wire:
        if a > b:
            a, b = b, a
        if a in (NOBODY, ~b) or b == NOBODY:
            return NOBODY
        if a in (EVERYBODY, b):
            return b
        if b == EVERYBODY:
            return a
        if b < 0:
            return ~self._step(_OR, (~b, ~a))
        return self._step(_AND_NOT, (b, ~a)) if a < 0 else self._step(_AND, (a, b))

    def either(self, a: Wire, b: Wire) -> Wire:
        return ~self.both(~a, ~b)

    def differ(self, a: Wire, b: Wire) -> Wire:
        if a > b:
            a, b = b, a
        if a < 0:
            return ~self.differ(~a, b)
        if a == b:
            return NOBODY
        return b if a == NOBODY else self._step(_XOR, (a, b))

    def at_least(self, planes: Sequence[Wire], least: int) -> Wire:
        """Those whose binary number, with its lowest bit first in `planes`, is `least` or more."""
        if least <= 0:
            return EVERYBODY
        if least.bit_length() > len(planes):
            return NOBODY
        enough = EVERYBODY
        for bit, plane in enumerate(planes):
            enough = (self.both if least >> bit & 1 else self.either)(plane, enough)
        return enough

    def choose(self, switch: Wire, inside: Wire, outside: Wire) -> Wire:
        """`inside` among those in `switch`, and `outside` among the rest."""
        if inside == outside:
            return inside
        if EVERYBODY in (inside, outside):
            return ~self.either(self.both(switch, ~inside), self.both(~switch, ~outside))
        return self.either(self.both(switch, inside), self.both(~switch, outside))

    def in_runs(self, planes: Sequence[Wire], runs: Iterable[tuple[int, int]]) -> Wire:
        """Those whose binary number is in one of these ranges, ends included. None overlap.

        It halves the numbers bit by bit, and stretches with the same pattern share their steps.
        """

        @cache
        def among(bits: int, edges: tuple[int, ...]) -> Wire:
            """At each edge, numbers begin or cease to be wanted."""
            if edges in ((), (0,)):
                return EVERYBODY if edges else NOBODY
            half = 1 << bits - 1
            lower = among(bits - 1, edges[: bisect_left(edges, half)])
            if planes[bits - 1] == NOBODY:
                return lower
            passed = bisect_right(edges, half)
            upper = (0,) * (passed % 2) + tuple(edge - half for edge in edges[passed:])
            return self.choose(planes[bits - 1], among(bits - 1, upper), lower)

        edges: set[int] = set()
        for first, last in runs:
            edges ^= {max(first, 0)} ^ {max(last + 1, 0)}
        return among(len(planes), tuple(sorted(e for e in edges if e < 1 << len(planes))))

    def tally(self, wires: Iterable[Wire]) -> list[Wire]:
        """The planes of how many of `wires` each user is in. It takes five steps a wire."""
        return self.total(reduce(self.plus, wires, NO_WIRES))

    def plus(self, columns: Columns, wire: Wire) -> Columns:
        lowest, higher = columns[0] if columns else (), columns[1:]
        if len(lowest) < 2:
            return (*lowest, wire), *higher
        a, b = lowest
        odd = self.differ(a, b)
        digit = self.differ(odd, wire)
        carry = self.either(self.both(a, b), self.both(odd, wire))
        return (digit,), *self.plus(higher, carry)

    def total(self, columns: Columns) -> list[Wire]:
        planes = []
        while columns:
            if len(columns[0]) == 2:
                columns = self.plus(columns, NOBODY)
            planes.append(columns[0][0])
            columns = columns[1:]
        return planes

    def in_a_row(self, wires: Sequence[Wire], length: int) -> Wire:
        """Those in `length` consecutive wires. It takes four steps a wire, whatever the length.

        Each such run is the end of one block of `length` wires and the start of the next.
        """
        found = NOBODY
        for edge in range(length, len(wires) + 1, length):
            ends = list(accumulate(reversed(wires[edge - length : edge]), self.both))
            starts = chain([EVERYBODY], accumulate(wires[edge : edge + length - 1], self.both))
            found = reduce(self.either, map(self.both, reversed(ends), starts), found)
        return found

    def program(self, results: Iterable[Wire]) -> Program:
        """The steps that `results` need, each result cut down to all users."""
        outputs = [self.both(wire, self._all_users) for wire in results]
        return self.pruned(outputs, self._all_users)

    def pruned(self, outputs: list[int], *also: int) -> Program:
        """The steps that these nodes need."""
        nodes: list[Any] = list(self._nodes)
        needed, sources, steps = {*also, *outputs}, [], []
        for index in reversed(range(len(nodes))):
            if index not in needed:
                continue
            if index in self._sources:
                sources.append(index)
            else:
                steps.append(index)
                needed.update(nodes[index][1])
        sources.reverse()
        steps.reverse()
        value = {index: number for number, index in enumerate(sources + steps)}.__getitem__
        kept = map(nodes.__getitem__, steps)
        return Program(
            tuple(map(nodes.__getitem__, sources)),
            tuple([Step(op, tuple(map(value, operands))) for op, operands in kept]),
            tuple(map(value, outputs)),
        )

    def _step(self, op: Op, operands: tuple[int, ...]) -> Wire:
        return self._nodes.setdefault((op, operands), len(self._nodes))


class Fill(IntEnum):
    EMPTY = 0
    SOME = 1
    FULL = 2


class Plan(NamedTuple):
    """How to get each output of a program: `computed`, `stored` already or, if neither, empty."""

    program: Program  # Its outputs are distinct steps, in the order they are computed.
    loads: list[int]  # For each of its sources, the index among the whole program's.
    computed: dict[int, int]  # From an output of the whole program to an output of this one.
    stored: dict[int, int]  # From an output of the whole program to one of its sources.
    weight: int  # The whole program's size, for a cache that keeps both.


def fold(steps: Sequence[Step], outputs: Sequence[int], fills: Sequence[int]) -> Plan:
    """A program cut down for chunks in which some of its sources are empty or full.

    The plan's sources are stand-ins, so it serves every program of this shape.
    """
    circuit, sources = Circuit(), [ALL_USERS, *map(Source, range(1, len(fills)))]
    wires = [
        circuit.load(source) if fill == Fill.SOME else EVERYBODY if fill else NOBODY
        for source, fill in zip(sources, fills, strict=True)
    ]
    joins = {Op.AND: circuit.both, Op.XOR: circuit.differ}
    for op, operands in steps:
        given = [wires[operand] for operand in operands]
        if op is Op.OR:
            wires.append(circuit.any_of(given))
        elif op is Op.AND_NOT:
            wires.append(circuit.both(given[0], ~given[1]))
        else:
            wires.append(reduce(joins[op], given))

    # Outputs lie within all users already, so one can be a complement only where that is full.
    everyone = circuit.load(ALL_USERS)
    results: dict[int, Wire] = {
        output: circuit.both(wire, everyone) if wire < 0 else wire
        for output, value in enumerate(outputs)
        if (wire := wires[value]) != NOBODY
    }
    index: dict[AnySource, int] = {source: i for i, source in enumerate(sources)}
    stored = {o: index[source] for o, wire in results.items() if (source := circuit.source(wire))}
    nodes = {output: wire for output, wire in results.items() if output not in stored}
    order = {node: place for place, node in enumerate(sorted(set(nodes.values())))}
    program = circuit.pruned(list(order))
    loads = [index[source] for source in program.sources]
    computed = {output: order[node] for output, node in nodes.items()}
    return Plan(program, loads, computed, stored, 10 + len(wires) + len(outputs))
