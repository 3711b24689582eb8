"""Works out what assignments make of the stored chunks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

from tags.bitmaps import periods, valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import FULL, NONE, Bits
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks, event_days, row_merging
from tags.store.blobs import Keep, Ref
from tags.store.row_merging import Origin, RowCounts
from tags.store.text_merging import TextMerger

_FEW_USERS = 20
Replace = Callable[[Bits, Ref | None, Bits], Ref | None]  # The new, the old, and who differs.


def discard(*bits: object) -> None:
    return None


class Write(NamedTuple):
    """Each of `users` leaves every part of a target, then joins those listed in `parts`."""

    target: int
    users: Bitmap
    parts: Mapping[int, Bitmap]
    everyone: bool = False  # Every other user is written too, and left with nothing.
    only: int | None = None  # The one part concerned, where parts are independent, as days are.
    traced: bool = True
    origin: Origin | None = None  # Of rows, which are merged one by one.

    @property
    def is_counted(self) -> bool:
        """Of an event, only its days are."""
        return self.only is None or periods.is_day(self.only)

    @property
    def feeds_days(self) -> bool:
        """Whether it writes a part that an event's days follow from."""
        return self.target > 0 and periods.layer_of(self.only or 0) in event_days.SOURCES

    @classmethod
    def of_rows(cls, source: Source, blocks: Bitmap, origin: Origin, *, traced: bool) -> "Write":
        users = Bitmap((number, Bits(each.as_roaring())) for number, each in blocks.chunks.items())
        parts = {source.part: blocks}
        return cls(source.target, users, parts, only=source.part, traced=traced, origin=origin)

    @classmethod
    def adding(cls, source: Source, users: Bitmap, *, traced: bool = False) -> "Write":
        return cls(source.target, users, {source.part: users}, only=source.part, traced=traced)

    @classmethod
    def removing(cls, source: Source, users: Bitmap) -> "Write":
        return cls(source.target, users, {}, only=source.part, traced=False)


class Merge(NamedTuple):
    """What becomes of one part in one chunk."""

    old: Ref | None
    new: Ref | None
    before: Ref | None  # The changed users who were in it.


class MergedChunk(NamedTuple):
    write: Write
    number: int
    written: Ref | None
    changed: Ref | None  # Those of them whose earlier parts are recorded, unless that is all.
    parts: dict[int, Merge]
    gained: int  # Users who now have something other than they had.
    lost: int  # Users who are left with nothing.
    replaced: int  # Those of the `gained` who had another value.
    rows: RowCounts = RowCounts()
    vacated: Bits = NONE  # Of a block of rows: those of the written who are left with none.


_Merged = tuple[Ref | None, dict[int, Merge], int, int, int]  # A `MergedChunk` from `changed` on.


class Merger:
    """Remembers its work by content, so a second run redoes only chunks that changed meanwhile.

    `keep` stores a chunk's new bits, and `trace` those of the change record. Without them the
    merger only counts.
    """

    def __init__(self, keep: Replace = discard, trace: Keep = discard) -> None:
        self._keep, self._trace = keep, trace
        whole = None if keep is discard else lambda bits: keep(bits, None, NONE)
        self._texts = TextMerger(whole, trace)
        self._seen: list[list[Write]] = []  # So that no `id` in the keys below is used again.
        self._written: dict[int, Ref | None] = {}
        self._merged: dict[Hashable, _Merged] = {}
        self._rows: dict[Hashable, MergedChunk] = {}

    def run(self, writes: list[Write], *, racing: bool = False) -> Iterator[MergedChunk]:
        """When `racing` other writers, outside a transaction, chunks they replace are left out."""
        vacated: dict[tuple[int, int], dict[int, Bits]] = defaultdict(dict)
        for chunk in self._run([write for write in writes if write.feeds_days], racing):
            yield chunk
            write, number, part = chunk.write, chunk.number, chunk.write.only or 0
            joining = write.parts.get(part, Bitmap()).chunk(number)
            if left := chunk.vacated if write.origin else write.users.chunk(number) - joining:
                vacated[write.target, number][part] = left
        rest = [write for write in writes if not write.feeds_days]
        # Whom the days lose is quick to merge, and is left for the run that holds the lock.
        yield from self._run(rest if racing else _emptying(rest, writes, vacated), racing)

    def _run(self, writes: list[Write], racing: bool) -> Iterator[MergedChunk]:
        self._seen.append(writes)
        replaced = [write.target for write in writes if write.everyone]
        populated = chunks.numbers_of([ALL_USERS.target, *replaced]) if replaced else []
        numbers = {*populated, *(number for write in writes for number in write.users.chunks)}
        blocks = _few_blocks(of_all_parts := [w for w in writes if w.only is None])
        whole = chunks.parts_by_chunk([w.target for w in of_all_parts], numbers, blocks)
        sources = [Source(w.target, w.only) for w in writes if w.only is not None]
        single = chunks.refs_of(sources, numbers)
        for write in writes:
            joining: dict[int, dict[int, Bits]] = defaultdict(dict)
            for part, users in write.parts.items():
                for number, bits in users.chunks.items():
                    joining[number][part] = bits
            written = write.users.chunks
            if write.everyone:
                written = dict.fromkeys([*populated, *written], FULL)
            for number, bits in written.items():
                if write.only is None:
                    old = whole.get((write.target, number), {})
                else:
                    ref = single.get((Source(write.target, write.only), number))
                    old = {write.only: ref} if ref else {}
                partly = blocks is not None and write.only is None
                try:
                    if write.origin:
                        yield self._block(write, number, old, bits, joining[number])
                    else:
                        yield self._chunk(write, number, old, bits, joining[number], partly=partly)
                except blobs.DamagedChunk:
                    if not racing:
                        raise

    def _block(
        self, write: Write, number: int, old: dict[int, Ref], written: Bits, new: dict[int, Bits]
    ) -> MergedChunk:
        assert write.origin
        [(part, block)] = new.items()
        if (key := (ref := old.get(part), id(block), write.origin, write.traced)) not in self._rows:
            [stored] = blobs.load([ref])
            after, recorded, before, counts = row_merging.merge(stored, block, write.origin)
            kept = ref if after is None else self._keep(after, None, NONE)
            refs = {id(stored if after is None else after): kept, id(NONE): None}
            for each in (recorded, before) if write.traced else ():
                refs[id(each)] = refs[id(each)] if id(each) in refs else self._trace(each)
            record, lost = (refs[id(e)] if write.traced else None for e in (recorded, before))
            vacated = NONE if after is None or not counts.removed else written - after
            merges = {part: Merge(ref, kept, lost)}
            self._rows[key] = MergedChunk(write, 0, record, None, merges, 0, 0, 0, counts, vacated)
        [merge] = (merged := self._rows[key]).parts.values()
        return merged._replace(write=write, number=number, parts={part: merge})

    def _chunk(
        self,
        write: Write,
        number: int,
        old: dict[int, Ref],
        written: Bits,
        new: dict[int, Bits],
        *,
        partly: bool,
    ) -> MergedChunk:
        """If `old` was read only `partly`, it lacks a text attribute's index."""
        # A new choice gets its number only under the lock, so new parts go by their order here.
        fixed = {0, write.only, *old, *filter(valued.PARTS.__contains__, new)}
        real = {part if part in fixed else -order: part for order, part in enumerate(new, 1)}
        new = {alias: new[part] for alias, part in real.items()}
        joining = tuple((part, id(bits)) for part, bits in new.items())
        key = (frozenset(old.items()), id(written), joining, write.traced, write.only is None)
        if partly and any(map(valued.PARTS.__contains__, chain(old, new))):
            self._merged[key] = self._parts(write, old, written, new, number)
        elif key not in self._merged:
            self._merged[key] = self._parts(write, old, written, new)
        if write.traced and id(written) not in self._written:
            self._written[id(written)] = self._trace(written)
        record = self._written[id(written)] if write.traced else None
        changed, merges, gained, lost, replaced = self._merged[key]
        parts = {real.get(alias, alias): merge for alias, merge in merges.items()}
        return MergedChunk(write, number, record, changed, parts, gained, lost, replaced)

    def _parts(
        self,
        write: Write,
        old: dict[int, Ref],
        written: Bits,
        new: dict[int, Bits],
        without_index: int | None = None,
    ) -> _Merged:
        """`without_index` is the chunk's number, if its buckets are yet to be read."""
        parts = [part for part in old.keys() | new.keys() if part not in valued.PARTS]
        stored = dict(zip(parts, blobs.load([old.get(part) for part in parts]), strict=True))
        after, merges, changed = {}, dict[int, Merge](), NONE
        if any(map(valued.PARTS.__contains__, chain(old, new))):
            if without_index is None:
                key = (id(written), *map(id, new.values()), write.traced)
                texts = self._texts.merge(key, old, written, new, traced=write.traced)
            else:
                index = partial(_refs_in, write.target, without_index)
                texts = self._texts.merge_few(old, index, written, new, traced=write.traced)
            merges = {
                p: Merge(texts.old.get(p), to, texts.before.get(p)) for p, to in texts.new.items()
            }
            changed = texts.changed
        for part, bits in stored.items():
            differing, ref = (bits & written) ^ new.get(part, NONE), old.get(part)
            after[part] = self._keep(bits ^ differing, ref, differing) if differing else ref
            changed |= differing
        recorded, record = written if write.traced else NONE, None
        # An undo has nothing to give back to a user who was left as they were.
        if write.traced and write.only is None and len(changed) < len(written):
            recorded = changed.smallest()
            record = self._trace(recorded)
        for part, bits in stored.items():
            before = bits & recorded
            merges[part] = Merge(
                old.get(part), after[part], self._trace(before) if before else None
            )
        gained = changed & new.get(write.only or 0, NONE)
        replaced = gained & stored.get(0, NONE)
        return record, merges, len(gained), len(changed) - len(gained), len(replaced)


def _few_blocks(writes: list[Write]) -> set[int] | None:
    """Those of their users, if few. Listing all of a text attribute's parts would take longer."""
    if any(write.everyone or len(write.users) > _FEW_USERS for write in writes):
        return None
    offsets = (at for w in writes for bits in w.users.chunks.values() for at in bits.offsets())
    return {valued.block_of(int(offset)) for offset in offsets}


def _refs_in(target: int, number: int, parts: list[int]) -> dict[int, Ref]:
    found = chunks.refs_of([Source(target, part) for part in parts], [number])
    return {source.part: ref for (source, _number), ref in found.items()}


def _emptying(
    rest: list[Write], writes: list[Write], vacated: Mapping[tuple[int, int], dict[int, Bits]]
) -> list[Write]:
    """`rest`, which also takes out of days and roll-ups those who have nothing left there."""
    leaving: dict[Source, dict[int, Bits]] = defaultdict(dict)
    for (event, number), left in vacated.items():
        joining = {
            part: row_merging.present(bits) if write.origin else bits
            for write in writes
            if write.target == event
            for part, users in write.parts.items()
            if (bits := users.chunk(number))
        }
        refs = chunks.parts_by_chunk([event], [number])[event, number]
        for part, bits in event_days.leaving(left, joining, refs).items():
            leaving[Source(event, part)][number] = bits
    rest = [
        write._replace(users=write.users | Bitmap(leaving.pop(source)))
        if (source := Source(write.target, write.only or 0)) in leaving
        else write
        for write in rest
    ]
    return rest + [Write.removing(source, Bitmap(users)) for source, users in leaving.items()]
