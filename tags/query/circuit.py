"""Builds a program from set algebra, doing each distinct operation once."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from tags.query.program import ALL_USERS, Op, Program, Source, Step


class Wire(NamedTuple):
    """A value or its complement. Complements are carried along, so that NOT is usually free."""

    node: int
    inverted: bool = False

    def __invert__(self) -> "Wire":
        return Wire(self.node, not self.inverted)


NOBODY = Wire(0)
EVERYBODY = ~NOBODY


class Circuit:
    def __init__(self) -> None:
        self._nodes: dict[Source | Step, int] = {Step(Op.OR, ()): NOBODY.node}
        self._sources: dict[int, Source] = {}
        self._all_users = self.load(ALL_USERS).node

    def __len__(self) -> int:
        return len(self._nodes)

    def load(self, source: Source) -> Wire:
        node = self._node(source)
        self._sources[node] = source
        return Wire(node)

    def union(self, sources: Iterable[Source]) -> Wire:
        return self.any_of(map(self.load, sources))

    def any_of(self, wires: Iterable[Wire]) -> Wire:
        given = set(wires) - {NOBODY}
        nodes = sorted(wire.node for wire in given if not wire.inverted)
        plain = Wire(nodes[0] if len(nodes) == 1 else self._node(Step(Op.OR, tuple(nodes))))
        return reduce(self.either, sorted(wire for wire in given if wire.inverted), plain)

    def source(self, wire: Wire) -> Source | None:
        """The stored bitmap that a wire is, if it is no more than that."""
        return self._sources.get(wire.node)

    def both(self, a: Wire, b: Wire) -> Wire:
        if NOBODY in (a, b) or a == ~b:
            return NOBODY
        if a in (EVERYBODY, b):
            return b
        if b == EVERYBODY:
            return a
        if a.inverted and b.inverted:
            return ~self._symmetric(Op.OR, a, b)
        if a.inverted or b.inverted:
            kept, dropped = (b, a) if a.inverted else (a, b)
            return Wire(self._node(Step(Op.AND_NOT, (kept.node, dropped.node))))
        return self._symmetric(Op.AND, a, b)

    def either(self, a: Wire, b: Wire) -> Wire:
        return ~self.both(~a, ~b)

    def differ(self, a: Wire, b: Wire) -> Wire:
        if a.node == b.node:
            node = NOBODY.node
        elif NOBODY.node in (a.node, b.node):
            node = max(a.node, b.node)
        else:
            node = self._symmetric(Op.XOR, a, b).node
        return Wire(node, a.inverted != b.inverted)

    def program(self, results: Iterable[Wire]) -> Program:
        """The steps that `results` need, each result cut down to all users."""
        outputs = [self.both(wire, Wire(self._all_users)).node for wire in results]
        return self.pruned(outputs, self._all_users)

    def pruned(self, outputs: list[int], *also: int) -> Program:
        """The steps that these nodes need."""
        nodes = list(self._nodes)
        needed = {*also, *outputs}
        for index, node in reversed(list(enumerate(nodes))):
            if index in needed and isinstance(node, Step):
                needed.update(node.operands)
        order = sorted(needed, key=lambda index: (isinstance(nodes[index], Step), index))
        value = {index: number for number, index in enumerate(order)}
        kept = [nodes[index] for index in order]
        return Program(
            tuple(node for node in kept if isinstance(node, Source)),
            tuple(
                Step(node.op, tuple(value[operand] for operand in node.operands))
                for node in kept
                if isinstance(node, Step)
            ),
            tuple(value[output] for output in outputs),
        )

    def _symmetric(self, op: Op, a: Wire, b: Wire) -> Wire:
        return Wire(self._node(Step(op, (min(a.node, b.node), max(a.node, b.node)))))

    def _node(self, node: Source | Step) -> int:
        return self._nodes.setdefault(node, len(self._nodes))
