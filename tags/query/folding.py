"""A program cut down for chunks in which some of its sources are empty or full."""

from enum import IntEnum
from functools import reduce
from typing import NamedTuple

from tags.query.circuit import EVERYBODY, NOBODY, Circuit, Wire
from tags.query.program import ALL_USERS, Op, Program, Source


class Fill(IntEnum):
    EMPTY = 0
    SOME = 1
    FULL = 2


class Plan(NamedTuple):
    """The whole program's outputs are each computed, one of its sources as it is, or empty."""

    program: Program  # Its outputs are distinct steps, in the order they are computed.
    loads: list[int]  # For each of its sources, the index among the whole program's.
    computed: dict[int, int]  # From an output of the whole program to an output of this one.
    stored: dict[int, int]  # From an output of the whole program to one of its sources.


def fold(whole: Program, fills: tuple[int, ...]) -> Plan:
    circuit = Circuit()
    wires = [
        circuit.load(source) if fill == Fill.SOME else EVERYBODY if fill else NOBODY
        for source, fill in zip(whole.sources, fills, strict=True)
    ]
    joins = {Op.AND: circuit.both, Op.XOR: circuit.differ}
    for op, operands in whole.steps:
        given = [wires[operand] for operand in operands]
        if op is Op.OR:
            wires.append(circuit.any_of(given))
        else:
            wires.append(
                circuit.both(given[0], ~given[1]) if op is Op.AND_NOT else reduce(joins[op], given)
            )

    # Outputs lie within all users already, so one can be a complement only where that is full.
    everyone = circuit.load(ALL_USERS)
    results: dict[int, Wire] = {
        output: circuit.both(wire, everyone) if wire.inverted else wire
        for output, value in enumerate(whole.outputs)
        if (wire := wires[value]) != NOBODY
    }
    index: dict[Source, int] = {source: i for i, source in enumerate(whole.sources)}
    stored = {o: index[source] for o, wire in results.items() if (source := circuit.source(wire))}
    steps = {output: wire.node for output, wire in results.items() if output not in stored}
    order = {node: place for place, node in enumerate(sorted(set(steps.values())))}
    program = circuit.pruned(list(order))
    loads = [index[source] for source in program.sources]
    return Plan(program, loads, {output: order[node] for output, node in steps.items()}, stored)
