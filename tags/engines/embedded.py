"""Computes in this process."""

import operator
from collections.abc import Iterator
from functools import reduce

import numpy as np
from django.utils.translation import gettext as _

from config.database import batches
from tags.bitmaps import kernels
from tags.bitmaps.bits import WORD, WORDS, Bits, Words
from tags.bitmaps.kernels import Operand
from tags.engines.base import Engine, Task
from tags.query.program import Op, Program
from tags.store import blobs
from tags.store.blobs import Ref

_KERNELS = {
    Op.AND: kernels.both,
    Op.OR: kernels.either,
    Op.XOR: kernels.differ,
    Op.AND_NOT: kernels.without,
}
_LOGIC = {Op.AND: operator.and_, Op.OR: operator.or_, Op.XOR: operator.xor, Op.AND_NOT: operator.gt}
_CHUNKS_PER_LOAD = 64  # With the cache full, this is what a count holds besides.


class EmbeddedEngine(Engine):
    def sizes(self, tasks: list[Task]) -> list[list[int]]:
        return [list(map(kernels.size, outputs)) for outputs in _each(tasks)]

    def results(self, tasks: list[Task]) -> list[Bits]:
        return [kernels.kept(next(outputs)) for outputs in _each(tasks)]

    def describe(self) -> str:
        return _("Embedded engine")


def holding(program: Program, refs: list[Ref | None], offset: int) -> list[bool]:
    """For each output, whether it has one user of a chunk. That is too little to send anywhere."""
    inside = [offset in bits for bits in blobs.load(refs)]
    for op, operands in program.steps:
        inside.append(reduce(_LOGIC[op], [inside[operand] for operand in operands] or [False]))
    return [inside[output] for output in program.outputs]


def _each(tasks: list[Task]) -> Iterator[Iterator[Operand]]:
    if not tasks:
        return
    registers = max(task.program.register_count for task in tasks)
    scratch = list(np.empty((registers, WORDS), WORD))
    for batch in batches(tasks, max(_CHUNKS_PER_LOAD // len(tasks[0].refs), 1)):
        loaded = iter(blobs.load([ref for task in batch for ref in task.refs]))
        for task in batch:
            yield _outputs(task.program, [next(loaded).operand for ref in task.refs], scratch)


def _outputs(program: Program, values: list[Operand], scratch: list[Words]) -> Iterator[Operand]:
    """Each is overwritten once the next is asked for."""
    wanted = set(program.outputs)
    for (op, operands), register in zip(program.steps, program.registers, strict=True):
        kernel, result = _KERNELS[op], values[operands[0]]
        for operand in operands[1:]:
            result = kernel(result, values[operand], scratch[register])
        if len(values) in wanted:
            yield result
        values.append(result)
