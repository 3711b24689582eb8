"""Comparing, counting and finding runs, for all users at once, as circuits."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate, chain

from tags.query.circuit import EVERYBODY, NOBODY, Circuit, Wire


def at_least(circuit: Circuit, planes: Sequence[Wire], least: int) -> Wire:
    """Those whose binary number, with its lowest bit first in `planes`, is `least` or more."""
    if least <= 0:
        return EVERYBODY
    if least.bit_length() > len(planes):
        return NOBODY
    enough = EVERYBODY
    for bit, plane in enumerate(planes):
        enough = (circuit.both if least >> bit & 1 else circuit.either)(plane, enough)
    return enough


def tally(circuit: Circuit, wires: Iterable[Wire]) -> list[Wire]:
    """The planes of how many of `wires` each user is in. It takes five steps a wire."""
    columns: list[list[Wire]] = []  # For each bit, at most two wires that are yet to be added.

    def add(bit: int, wire: Wire) -> None:
        if bit == len(columns):
            columns.append([])
        columns[bit].append(wire)
        if len(columns[bit]) == 3:
            a, b, c = columns[bit]
            odd = circuit.differ(a, b)
            columns[bit] = [circuit.differ(odd, c)]
            add(bit + 1, circuit.either(circuit.both(a, b), circuit.both(odd, c)))

    for wire in wires:
        add(0, wire)
    for bit, column in enumerate(columns):  # A carry may lengthen the list on the way.
        if len(column) == 2:
            add(bit, NOBODY)
    return [column[0] for column in columns]


def in_a_row(circuit: Circuit, wires: Sequence[Wire], length: int) -> Wire:
    """Those in `length` consecutive wires. It takes four steps a wire, whatever the length.

    Each such run is the end of one block of `length` wires and the start of the next.
    """
    found = NOBODY
    for edge in range(length, len(wires) + 1, length):
        ends = list(accumulate(reversed(wires[edge - length : edge]), circuit.both))
        starts = chain([EVERYBODY], accumulate(wires[edge : edge + length - 1], circuit.both))
        found = reduce(circuit.either, map(circuit.both, reversed(ends), starts), found)
    return found
