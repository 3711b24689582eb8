"""Reading which bytes make up which bitmaps, now or as pinned."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from django.db import connection
from numpy.typing import NDArray

from core.database import Row, batches, execute, execute_in
from tags.bitmaps import periods, valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits, Integers
from tags.models import Hold
from tags.query.program import ALL_USERS, AnySource, Source
from tags.store import blobs, derived, stamps, tail
from tags.store.blobs import Ref

# For each chunk number that has users, each source's bytes, or None where it is empty.
Manifest = dict[int, list[Ref | None]]
_ONE_BY_ONE = 2000
_NUMBER = f"CASE WHEN p > {periods.TAIL} THEN {tail.NUMBER} ELSE %s END"
_DIGEST = {
    "sqlite": f"SELECT {{hex}} FROM tags_chunk WHERE {{source}} AND number = {_NUMBER}",
    # Given equalities it may choose the index by number, and read every part of the target.
    "postgresql": f"SELECT CASE WHEN {{source}} AND number = {_NUMBER} THEN {{hex}} END"
    f" FROM tags_chunk WHERE (target, part, number) >= (t, p, {_NUMBER})"
    " ORDER BY target, part, number LIMIT 1",
}


def wanted(sources: Sequence[Source], table: str) -> tuple[str, str]:
    """SQL for the rows of these sources: a WITH clause, and a FROM … WHERE clause."""
    values = ",".join(f"({i},{int(s.target)},{int(s.part)})" for i, s in enumerate(sources))
    return (
        f"WITH wanted (i, t, p) AS (VALUES {values})",
        # CROSS JOIN makes SQLite start from the short list.
        f"FROM wanted CROSS JOIN {table} WHERE target = t AND part = p",
    )


def _rows(
    sources: Sequence[Source], numbers: Collection[int] | None, hold: int | None = None
) -> list[Row]:
    head, rows_of = wanted(sources, "tags_chunk" if hold is None else "tags_pin")
    sql = f"{head} SELECT number, i, digest, size, span {rows_of}"
    if hold is not None:
        sql += f" AND hold_id = {int(hold)}"
    return execute(sql) if numbers is None else execute_in(sql + " AND number IN ({})", numbers)


def manifest(
    sources: Sequence[AnySource], numbers: Collection[int] | None = None, hold: int | None = None
) -> Manifest:
    """`sources` starts with all users. Chunks come in ascending order."""
    lists = deriver(sources, numbers, hold).lists(sources, numbers)
    wanted = (number for number in sorted(lists[0].refs) if numbers is None or number in numbers)
    return {number: [each.refs.get(number) for each in lists] for number in wanted}


def deriver(
    sources: Sequence[AnySource], numbers: Collection[int] | None = None, hold: int | None = None
) -> derived.Deriver:
    """For these chunks of the sources. What is pinned is read as of when it was pinned."""
    stored = derived.stored_sources(sources)
    refs: list[dict[int, Ref]] = [{} for _source in stored]
    read = None if derived.need_every_chunk(sources) else numbers and [*numbers, tail.NUMBER]
    for number, index, digest, size, span in _rows(stored, read, hold):
        refs[index][number] = Ref(digest, size, span)
    now = None
    if hold is not None and derived.any_among(sources):
        now = Hold.objects.filter(pk=hold).values_list("created_at", flat=True).first()
    return derived.Deriver(dict(zip(stored, map(tail.as_list, stored, refs), strict=True)), now)


def digests_in(
    number: int, sources: Sequence[Source], state: stamps.State | None
) -> list[bytes | None]:
    """Each source's chunk of this number, or None where it is empty. It also confirms `state`."""
    select = _DIGEST[connection.vendor]
    found = stamps.each(select, sources, state, *[number] * select.count("%s"))
    return [
        tail.read(source, digest).digest_in(number)
        if digest and source[1] > periods.TAIL
        else digest or None
        for source, digest in zip(sources, map(bytes.fromhex, found), strict=True)
    ]


def parts_by_chunk(
    targets: Collection[int], numbers: Collection[int], blocks: Collection[int] | None = None
) -> dict[tuple[int, int], dict[int, Ref]]:
    """For each target and chunk number, every part that has users there.

    With `blocks`, it has only those of a text attribute's blocks, and none of its index.
    """
    found: dict[tuple[int, int], dict[int, Ref]] = defaultdict(dict)
    sql = (
        "SELECT target, number, part, digest, size, span FROM tags_chunk"
        f" WHERE number IN ({','.join(str(int(number)) for number in numbers)})"
        " AND target IN ({})"
    )
    if blocks is not None:
        sql += f" AND (part < {valued.PARTS.start} OR part IN ({','.join(map(str, [0, *blocks]))}))"
    for target, number, part, *ref in execute_in(sql, targets if numbers else ()):
        found[target, number][part] = Ref(*ref)
    return found


def refs_of(
    sources: Sequence[Source], numbers: Collection[int] | None = None, hold: int | None = None
) -> dict[tuple[Source, int], Ref]:
    """By source and chunk number, where there are users."""
    if not sources:
        return {}
    return {(sources[i], number): Ref(*ref) for number, i, *ref in _rows(sources, numbers, hold)}


def bitmap(source: Source, numbers: Collection[int] | None = None) -> Bitmap:
    """As stored, so with any retired users. Call while `reading` or `writing`."""
    refs = {number: ref for (_, number), ref in refs_of([source], numbers).items()}
    return Bitmap(zip(refs, blobs.load(list(refs.values())), strict=True))


def holding(source: Source, positions: Integers) -> NDArray[np.bool_]:
    """For each, whether it is in what is stored. It is quick for a few, in many chunks."""
    stored = bitmap(source, np.unique(positions >> SHIFT).tolist())
    if len(positions) > _ONE_BY_ONE:
        return stored.holds(positions)
    found = [at & (SPAN - 1) in stored.chunk(at >> SHIFT) for at in positions.tolist()]
    return np.array(found, np.bool_)


def parts_of(target: int) -> set[int]:
    """The parts that have users. It hops from part to part, rather than reading every chunk."""
    least = "SELECT MIN(part) FROM tags_chunk WHERE target = %s"
    rows = execute(
        f"WITH RECURSIVE found (p) AS ({least} UNION ALL"
        f" SELECT ({least} AND part > p) FROM found WHERE p IS NOT NULL) SELECT p FROM found",
        [target, target],
    )
    return {part for (part,) in rows} - {None}


def numbers_of(targets: Collection[int]) -> set[int]:
    """The chunks in which these have users, or could again after an undo."""
    sql = "SELECT DISTINCT number FROM tags_%s WHERE part = 0 AND target IN ({})"
    return {n for table in ("chunk", "trace") for (n,) in execute_in(sql % table, targets)}


def part_sizes(target: int) -> dict[int, int]:
    sql = "SELECT part, SUM(size) FROM tags_chunk WHERE target = %s GROUP BY part"
    return dict(execute(sql, [target]))


def total() -> int:
    """How many users there are."""
    return part_sizes(ALL_USERS.target).get(0, 0)


def parts_holding(
    position: int, targets: Collection[int] | None = None
) -> dict[int, dict[int, Bits]]:
    """By target, the parts that have this user, cut down to them. Call while `reading`.

    It leaves out the days of events, and the index of a text attribute.
    """
    number, offset = divmod(position, SPAN)
    sql = (
        "SELECT target, part, digest FROM tags_chunk WHERE number = %s AND span > %s"
        " AND (part = 0 OR target NOT IN (SELECT id FROM tags_target WHERE kind = 'event'))"
        " AND (part < %s OR part = %s)"
    )
    given = [number, offset, valued.PARTS.start, valued.block_of(offset)]
    if targets is None:
        rows = execute(sql, given)
    else:
        rows = execute_in(sql + " AND target IN ({})", targets, *given)
    user, found = Bits.of(np.array([offset])), defaultdict[int, dict[int, Bits]](dict)
    for batch in batches(rows, 500):
        loaded = blobs.by_digest([digest for *_, digest in batch])
        for (target, part, _digest), bits in zip(batch, loaded, strict=True):
            if offset in bits:
                found[target][part] = bits & user if part in valued.PARTS else user
    return dict(found)
