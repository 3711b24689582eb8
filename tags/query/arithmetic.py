"""Comparing, counting and finding runs, for all users at once, as circuits."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import accumulate, chain

from tags.query.circuit import EVERYBODY, NOBODY, Circuit, Wire

# A sum under way: for each bit, at most two wires that are yet to be added.
Columns = tuple[tuple[Wire, ...], ...]
NO_WIRES: Columns = ()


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
    return total(circuit, reduce(partial(plus, circuit), wires, NO_WIRES))


def plus(circuit: Circuit, columns: Columns, wire: Wire) -> Columns:
    lowest, higher = columns[0] if columns else (), columns[1:]
    if len(lowest) < 2:
        return (*lowest, wire), *higher
    a, b = lowest
    odd = circuit.differ(a, b)
    digit = circuit.differ(odd, wire)
    carry = circuit.either(circuit.both(a, b), circuit.both(odd, wire))
    return (digit,), *plus(circuit, higher, carry)


def total(circuit: Circuit, columns: Columns) -> list[Wire]:
    planes = []
    while columns:
        if len(columns[0]) == 2:
            columns = plus(circuit, columns, NOBODY)
        planes.append(columns[0][0])
        columns = columns[1:]
    return planes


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
