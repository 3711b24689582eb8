"""Computes in this process."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from django.utils.translation import gettext as _

from core.database import batches
from tags.bitmaps.bits import Addressed, Bits
from tags.engines import kernel
from tags.engines.base import Batch, Engine, Task
from tags.engines.instructions import code_of
from tags.query.program import Op, Program, Source, Step
from tags.store import blobs
from tags.store.blobs import Ref

_CHUNKS_PER_CALL = 4096  # A call holds its chunks even if they are evicted, so it must be brief.
_OVERLAPS_PER_CALL = 200
_OVERLAP = Program((Source(0), Source(1)), (Step(Op.AND, (0, 1)),), (2,))


class EmbeddedEngine(Engine):
    # Compiling takes as long as so many operations on chunks, which most commands never reach.
    operations_before_compiling: float = 5000

    def sizes(self, work: list[Batch]) -> list[list[int]]:
        return [list(map(sum, zip(*self._sizes(batch), strict=True))) for batch in work]

    def results(self, tasks: list[Task]) -> list[Bits]:
        found: list[Bits] = []
        for program, alike in groupby(tasks, lambda task: task.program):
            for some in batches(alike, max(blobs.CHUNKS_PER_LOAD // len(program.sources), 1)):
                refs = list(chain(*zip(*(task.refs for task in some), strict=True)))
                chunks = blobs.load(refs)
                if compiled := _kernel_for(program, len(some)):
                    span = max(ref.span for ref in refs)
                    found += compiled.results(code_of(program), Addressed(chunks), span)
                else:
                    found += _outputs(program, chunks)
        return found

    def describe(self) -> str:
        return _("Embedded engine")

    def _sizes(self, batch: Batch) -> Iterator[list[int]]:
        """For some of its chunks at a time, the size of each output."""
        program, span = batch.program, max(each.span for each in batch.lists)
        compiled = _kernel_for(program, len(batch.numbers))
        at_once = max(_CHUNKS_PER_CALL // max(len(program.sources), len(program.steps) // 4), 1)
        for numbers in batches(batch.numbers, at_once):
            for loaded in blobs.addressed(batch.lists, tuple(numbers)):
                if compiled:
                    yield compiled.sizes(code_of(program), loaded, span)
                else:
                    outputs = _outputs(program, [bits for each in loaded for bits in each.chunks])
                    yield from batches(map(len, outputs), len(program.outputs))


def warm_up() -> None:
    """Compile now, so that no request waits for it."""
    EmbeddedEngine.operations_before_compiling = 0
    kernel.compiled()


def overlaps(bits: Bits, refs: Sequence[Ref]) -> Iterator[int]:
    """How many of these users each of many chunks has."""
    compiled, span = _kernel_for(_OVERLAP, len(refs)), bits.span
    words = Bits(bits.as_words(), len(bits))  # Or the kernel would spread it for each chunk anew.
    for some in batches(refs, _OVERLAPS_PER_CALL):
        chunks = blobs.load(some)
        if compiled:
            columns = Addressed([words] * len(chunks)), Addressed(chunks)
            yield from compiled.sizes_by_row(code_of(_OVERLAP), columns, span)
        else:
            yield from (len(bits & chunk) for chunk in chunks)


def _kernel_for(program: Program, chunks: int) -> kernel.Kernel | None:
    EmbeddedEngine.operations_before_compiling -= program.operations * chunks
    return kernel.compiled() if EmbeddedEngine.operations_before_compiling < 0 else None


def _outputs(program: Program, chunks: Sequence[Bits]) -> Iterator[Bits]:
    """Without the kernel, a chunk number after another. `chunks` is as the kernel takes it."""
    rows = len(chunks) // len(program.sources)
    return chain.from_iterable(program.run(chunks[row::rows]) for row in range(rows))
