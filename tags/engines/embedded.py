"""Computes in this process."""

import operator
from collections.abc import Iterator
from functools import reduce

from django.utils.translation import gettext as _

from tags.bitmaps.bits import NONE, Bits
from tags.query.program import Op, Program
from tags.store import blobs
from tags.store.blobs import Ref
from tags.store.chunks import Manifest

_OPERATORS = {
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.AND_NOT: operator.sub,
}


class EmbeddedEngine:
    def count(self, program: Program, manifest: Manifest) -> list[int]:
        totals = dict.fromkeys(program.outputs, 0)
        for refs in manifest.values():
            for value, bits in _values(program, refs):
                if value in totals:
                    totals[value] += len(bits)
        return [totals[output] for output in program.outputs]

    def members(self, program: Program, manifest: Manifest) -> Iterator[tuple[int, Bits]]:
        for number, refs in manifest.items():
            values = _values(program, refs)
            yield number, next(bits for value, bits in values if value == program.outputs[0])

    def describe(self) -> str:
        return _("Embedded engine")


def holding(program: Program, refs: list[Ref | None], offset: int) -> list[bool]:
    """For each output, whether it has one user of a chunk. That is too little to send anywhere."""
    inside = [offset in bits for bits in blobs.load(refs)]
    for op, operands in program.steps:
        given = [inside[operand] for operand in operands] or [False]
        inside.append(given[0] > given[1] if op is Op.AND_NOT else reduce(_OPERATORS[op], given))
    return [inside[output] for output in program.outputs]


def _values(program: Program, refs: list[Ref | None]) -> Iterator[tuple[int, Bits]]:
    """Every value of the program in one chunk. Each is dropped once it is spent."""
    values = blobs.load(refs)
    yield from enumerate(values)
    for (op, operands), spent in zip(program.steps, program.spent, strict=True):
        result = reduce(_OPERATORS[op], [values[operand] for operand in operands] or [NONE])
        yield len(values), result
        values.append(result)
        for value in spent:
            values[value] = NONE
