"""Reading columns for some users of one chunk, in batches of bounded size."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from core.database import batches
from tags.attribute_types import TYPES
from tags.attribute_types.base import Cells
from tags.bitmaps.bitmap import runs
from tags.bitmaps.bits import NONE, SPAN, Bits, Integers
from tags.bitmaps.valued import BLOCK_SPAN, BLOCKS, TextBlock
from tags.exports import measure_cells
from tags.exports.columns import MASK, Column
from tags.formats.table import Arrays
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks
from tags.store.blobs import Ref

CELLS_PER_BATCH = 1 << 17
TEXT_PER_BATCH = 16 << 20  # Bytes unpacked, after which no further block is added.
_BLOCKS_PER_LOAD = 32

Blocks = dict[Source, TextBlock]


def in_batches(
    columns: Sequence[Column], number: int, users: Bits, hold: int | None = None
) -> Iterator[tuple[slice, Callable[[], Arrays]]]:
    """Each batch's users, by index, and what makes their cells. That may run on any thread.

    Without the `hold` that pins the columns, call it while `reading`.
    """
    offsets, size = users.offsets(), max(CELLS_PER_BATCH // (1 + len(columns)), 1)
    whole = list(_of_whole_chunk(columns, number, users, offsets, hold))
    targets = {column.target for column in columns if column.is_text}

    def make(run: slice, blocks: Blocks) -> Arrays:
        some = Bits.of(offsets[run], words_from=SPAN) if targets else NONE
        arrays = [
            cells(run) if cells else _from_blocks(column, some, blocks)
            for column, cells in zip(columns, whole, strict=True)
        ]
        return [_digests(a) if c.hashes else a for c, a in zip(columns, arrays, strict=True)]

    if targets:
        for run, blocks in _joined(_by_block(targets, number, offsets, hold), size):
            yield run, partial(make, run, blocks)
    else:
        for start in range(0, len(offsets), size):
            yield (run := slice(start, start + size)), partial(make, run, {})


def _of_whole_chunk(
    columns: Sequence[Column], number: int, users: Bits, offsets: Integers, hold: int | None
) -> Iterator[Cells | None]:
    """None for a column of text, which is read block by block."""
    if measures := [source for column in columns if column.measure for source in column.sources]:
        reader = chunks.deriver([ALL_USERS, *measures], [number], hold).reader(number)
    for column in columns:
        if measure := column.measure:
            yield measure_cells.of(measure.kind, reader.measured(measure)(), users, offsets)
        else:
            yield None if column.is_text else _from_bitmaps(column, number, users, hold)


def _from_bitmaps(column: Column, number: int, users: Bits, hold: int | None) -> Cells:
    refs = _refs(column.stored, number, hold)
    stored = [(at, refs[source]) for at, source in enumerate(column.stored) if source in refs]
    held = (
        (at, bits)
        for some in batches(stored, blobs.CHUNKS_PER_LOAD)
        for (at, _ref), bits in zip(some, blobs.load([ref for _at, ref in some]), strict=True)
    )
    if column.holds in TYPES:
        parts = [part for _target, part in column.places]
        names = dict(zip(parts, map(str, column.labels[1:]), strict=False))
        return TYPES[column.holds].cells(((parts[at], bits) for at, bits in held), names, users)
    # A tag is a mask of one bit, with words for its two values.
    masks = np.zeros(users.span, np.min_scalar_type(2 ** len(column.places) - 1))
    for index, bits in held:
        masks[(bits & users).offsets()] |= 1 << index
    masks, words = masks[users.offsets()], pa.array(column.labels, pa.string())
    return lambda run: pa.array(masks[run]) if column.kind == MASK else words.take(masks[run])


def _from_blocks(column: Column, users: Bits, blocks: Blocks) -> pa.Array:
    own = [(source.part, bits) for source, bits in blocks.items() if source.target == column.target]
    return TYPES[column.holds].cells(own, {}, users)(slice(None))


def _by_block(
    targets: set[int], number: int, offsets: Integers, hold: int | None
) -> Iterator[tuple[slice, Blocks]]:
    """The users in each block, by index, and that block of each attribute, still packed."""
    spans = [(BLOCKS[index], run) for index, run in runs(offsets // BLOCK_SPAN)]
    refs = _refs([Source(target, part) for target in targets for part, _run in spans], number, hold)
    for some in batches(spans, max(_BLOCKS_PER_LOAD // len(targets), 1)):
        wanted = [s for part, _run in some for t in targets if (s := Source(t, part)) in refs]
        found: dict[int, Blocks] = {part: {} for part, _run in some}
        for source, block in zip(wanted, blobs.load([refs[s] for s in wanted]), strict=True):
            assert isinstance(block, TextBlock)
            found[source.part][source] = block
        yield from ((run, found[part]) for part, run in some)


def _joined(pieces: Iterator[tuple[slice, Blocks]], size: int) -> Iterator[tuple[slice, Blocks]]:
    """Neighbours together, until they have `size` users or enough text."""
    start, stop, nbytes, held = 0, 0, 0, Blocks()
    for run, blocks in pieces:
        stop, held = run.stop, held | blocks
        nbytes += sum(block.unpacked_size() for block in blocks.values())
        if stop - start >= size or nbytes >= TEXT_PER_BATCH:
            yield slice(start, stop), held
            start, nbytes, held = stop, 0, {}
    if start < stop:
        yield slice(start, stop), held


def _refs(sources: Sequence[Source], number: int, hold: int | None) -> dict[Source, Ref]:
    return {source: ref for (source, _), ref in chunks.refs_of(sources, [number], hold).items()}


def _digests(texts: pa.Array) -> pa.Array:
    """As advertising platforms ask for them. Arrow has no SHA-256."""
    digests = (
        text and hashlib.sha256(text.strip().lower().encode()).hexdigest()
        for text in texts.to_numpy(zero_copy_only=False)
    )
    return pa.array(digests, pa.string())
