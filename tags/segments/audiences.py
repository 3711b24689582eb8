"""Asking who matches a query. Each call, or each `reading` block around several, is one moment."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from typing import Any

from django.utils.translation import gettext as _

from core.database import batches, reading
from core.errors import quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN
from tags.engines import current_engine
from tags.query import functions, tree
from tags.query.compiler import Compiler
from tags.query.program import Op, Program
from tags.query.tree import Query
from tags.store import blobs, chunk_lists, chunks, ids, programs, text_conditions
from tags.store.catalogue import BadQuery, SqlCatalogue, refusing
from tags.store.stamps import State

_LOGIC = {Op.AND: operator.and_, Op.XOR: operator.xor, Op.AND_NOT: operator.gt}


@dataclass
class Counts:
    counts: list[int]
    total: int  # All users.


def count_each(queries: Sequence[Query]) -> Counts:
    def counts(program: Program, state: State | None) -> Counts:
        lists = chunk_lists.current(program.sources, state)
        return Counts(current_engine().totals(program, lists), lists[0].size)

    return programs.run(queries, counts)


def count(query: Query) -> int:
    return count_each([query]).counts[0]


def members(query: Query, among: Bitmap | None = None) -> Bitmap:
    """With `among`, only the chunks that hold those users are computed."""
    with reading():
        program = programs.run([query], lambda program, _state: program)
        manifest = chunks.manifest(program.sources, None if among is None else among.chunks)
        found = Bitmap(
            (number, bits.fastest()) for number, bits in current_engine().members(program, manifest)
        )
    return found if among is None else among & found


def check(query: Query, user_ids: Sequence[str]) -> list[bool]:
    """For each clean ID, whether it is in the audience."""
    if len(user_ids) == 1:
        return check_each([query], user_ids[0])
    with reading():
        positions = ids.find(user_ids)
        found = members(query, Bitmap.of(positions[positions != ids.UNKNOWN]))
    return [at & (SPAN - 1) in found.chunk(at >> SHIFT) for at in positions.tolist()]


def check_each(queries: Sequence[Query], user_id: str) -> list[bool]:
    """For each query, whether the clean ID is in its audience."""
    return programs.run(queries, partial(_holding, user_id))


def exists(user_id: str) -> bool:
    return check(tree.Everyone(), [user_id])[0]


def segments_of(user_id: str) -> list[str]:
    """The names of the segments that have the clean ID, in order. An unknown ID is in none."""

    def holding(compiled: tuple[list[str], Program], state: State | None) -> list[str]:
        names, program = compiled
        return list(compress(names, _holding(user_id, program, state)))

    return programs.using(_all_segments, _all_segments, holding, lasting=True)


def _all_segments(catalogue: SqlCatalogue) -> tuple[list[str], Program]:
    """Their names, and a program with an output for each."""
    names, compiler, wires = catalogue.segment_names(), Compiler(catalogue), []
    for name in names:
        try:
            with refusing():
                wires.append(compiler.wire_apart(functions.InSegment(name)))
        except BadQuery as error:  # Leaving it out would tell that the user is not in it.
            said = _("The segment %(name)s no longer works, so change or delete it. %(why)s")
            raise BadQuery(said % {"name": quoted(name), "why": error.reason}, 0) from None
    return names, compiler.circuit.program(wires)


def _holding(user_id: str, program: Program, state: State | None) -> list[bool]:
    """For each output, whether it has one user. That is too little work to send to an engine."""
    # A user keeps their position, so it need not be read at the same moment as the digests.
    position = ids.locate(user_id)  # An unknown ID's is in no chunk.
    if by_rows := [source for source in program.sources if not isinstance(source, tuple)]:
        with reading():
            deriver = chunk_lists.deriver(by_rows)
            rest = iter(
                _in_each(position, [s for s in program.sources if isinstance(s, tuple)], state)
            )
            inside = [
                next(rest) if isinstance(source, tuple) else deriver.has(source, position)
                for source in program.sources
            ]
    else:
        inside = _in_each(position, program.sources, state)
    value, either = inside.__getitem__, Op.OR
    for op, operands in program.steps:
        if op is either:
            inside.append(True in map(value, operands))
        else:
            a, b = operands
            inside.append(_LOGIC[op](inside[a], inside[b]))
    return list(map(value, program.outputs))


def _in_each(position: int, sources: Sequence[Any], state: State | None) -> list[bool]:
    """For stored sources and conditions on text, by one statement."""
    number, offset = divmod(position, SPAN)
    stored = [text_conditions.stored_for(source, offset) for source in sources]
    digests = chunks.digests_in(number, stored, state)
    loaded = chain.from_iterable(map(blobs.by_digest, batches(digests, blobs.CHUNKS_PER_LOAD)))
    return list(map(text_conditions.Tester(offset), sources, loaded))
