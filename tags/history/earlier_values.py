"""Works out from the change record what everything would be had one change never been made."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import NamedTuple

from core.database import execute, insert
from tags.attribute_types import TEXT
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import NONE, Bits
from tags.bitmaps.rows import RowBlock
from tags.models import Kind, Target, Trace
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks, growth, row_merging
from tags.store.blobs import Keep, Ref
from tags.store.effects import KEPT_USERS
from tags.store.merging import Write, discard
from tags.store.row_merging import Origin

Digests = dict[int, bytes]  # One change's record of one slot, by part.
Parts = dict[int, Bits]


class Slot(NamedTuple):
    """What a change writes as one: a chunk of a target, or of one day of an event."""

    target: int
    number: int
    day: int | None  # Its bare part, or that of its rows.
    is_text: bool  # Its record may be from when it was a choice.

    @property
    def written(self) -> int:
        return -self.day if self.day else Trace.WRITTEN


class Reversed(NamedTuple):
    users: Bits  # Those whom it changed, and no later change wrote.
    before: Parts
    handed: dict[tuple[int, int], Ref | None]  # New records of later changes, by change and part.


class Reversal:
    """Like a `Merger`, it remembers its work by content, so that it can be staged."""

    def __init__(self, change: int, keep: Keep = discard) -> None:
        self._change, self._keep = change, keep
        self._memory: dict[Hashable, Reversed] = {}
        self._slots: dict[Slot, Reversed] = {}

    def writes(self) -> list[Write]:
        self._slots, names = {}, cache(lambda target: Target(pk=target).value_names())
        for slot, records in self._records().items():
            key = (slot, *((change, *sorted(parts.items())) for change, parts in records.items()))
            if key not in self._memory:
                is_rows = periods.layer_of(slot.day or 0) == periods.ROWS
                found = (self._reverse_rows if is_rows else self._reverse)(slot, records)
                if slot.is_text:
                    texts = growth.as_texts(slot.number, found.before, names(slot.target))
                    found = found._replace(before=texts)
                self._memory[key] = found
            self._slots[slot] = self._memory[key]
        by_target: dict[int, dict[Slot, Reversed]] = defaultdict(dict)
        for slot, found in self._slots.items():
            by_target[slot.target][slot] = found
        kept = by_target.pop(KEPT_USERS.target, {})
        rekept = Bitmap((slot.number, found.before.get(0, NONE)) for slot, found in kept.items())
        writes = [Write.adding(KEPT_USERS, rekept)]
        for target, slots in by_target.items():
            if any(slot.day for slot in slots):
                writes += self._days(target, slots)
            else:
                writes.append(self._values(target, slots, rekept))
        return writes

    def commit(self) -> list[bytes]:
        """Rewrite the record, in the transaction of the last `writes`. Returns what it let go."""
        sql = "DELETE FROM tags_trace WHERE change_id = %s"
        dropped, rows = execute(f"{sql} RETURNING digest", [self._change]), []
        for slot, found in self._slots.items():
            for (change, part), ref in found.handed.items():
                place = (change, slot.target, slot.number, part)
                where = "AND target = %s AND number = %s AND part = %s"
                dropped += execute(f"{sql} {where} RETURNING digest", place)
                rows += [(*place, ref.digest)] if ref else []
        insert("INSERT INTO tags_trace (change_id, target, number, part, digest) VALUES {}", rows)
        return [digest for (digest,) in dropped]

    def _records(self) -> dict[Slot, dict[int, Digests]]:
        """For each slot that the change wrote, its record and the later ones, in order."""
        rows = execute(
            "SELECT t.change_id, t.target, t.number, t.part, t.digest, k.kind, k.holds"
            " FROM tags_trace t LEFT JOIN tags_target k ON k.id = t.target WHERE t.change_id >= %s"
            " AND (t.target, t.number) IN (SELECT target, number FROM tags_trace"
            " WHERE change_id = %s) ORDER BY t.change_id",
            [self._change, self._change],
        )
        found: dict[Slot, dict[int, Digests]] = {}
        for change, target, number, part, digest, kind, holds in rows:
            slot = Slot(
                target, number, abs(part) if kind == Kind.EVENT else None, holds == TEXT.name
            )
            if change == self._change or slot in found:
                found.setdefault(slot, defaultdict(dict))[change][part] = digest
        return found

    def _reverse(self, slot: Slot, records: dict[int, Digests]) -> Reversed:
        before = _loaded(records[self._change])
        left, handed = before.pop(Trace.CHANGED, before.pop(slot.written)), {}
        for change, digests in list(records.items())[1:]:
            if not left:
                break
            if not (overwritten := left & blobs.by_digest([digests[slot.written]])[0]):
                continue
            left -= overwritten
            theirs = _loaded(digests)
            if Trace.CHANGED in theirs and overwritten - theirs[Trace.CHANGED]:
                handed[change, Trace.CHANGED] = self._keep(theirs[Trace.CHANGED] | overwritten)
            for part in (before.keys() | theirs.keys()) - {slot.written, Trace.CHANGED}:
                old = theirs.get(part, NONE)
                # Whoever was kept between the two changes stays kept.
                stays = old if slot.target == KEPT_USERS.target else old - overwritten
                if (new := stays | (before.get(part, NONE) & overwritten)) != old:
                    handed[change, part] = self._keep(new) if new else None
        return Reversed(left, {part: bits & left for part, bits in before.items()}, handed)

    def _reverse_rows(self, slot: Slot, records: dict[int, Digests]) -> Reversed:
        """Its `before` is the block to write, and its `users` those whom that gives a row."""
        part, later = slot.day or 0, list(records)[1:]
        undone, *others = (
            row_merging.Record(*blobs.by_digest([each[slot.written], each.get(part)]))
            for each in records.values()
        )
        block, rewritten = row_merging.reverse(undone, others)
        handed = {}
        for at, (written, before) in rewritten.items():
            handed[later[at], part] = self._keep(before) if before else None
            if written is not others[at].written:
                handed[later[at], slot.written] = self._keep(written)
        packed = block.compact() if isinstance(block, RowBlock) else block
        return Reversed(row_merging.present(block), {part: packed}, handed)

    def _values(self, target: int, slots: dict[Slot, Reversed], rekept: Bitmap) -> Write:
        users = Bitmap((slot.number, found.users) for slot, found in slots.items())
        parts: dict[int, Parts] = defaultdict(dict)
        for slot, found in slots.items():
            for part, bits in found.before.items():
                parts[part][slot.number] = bits
        restored = {part: Bitmap(held) for part, held in parts.items()}
        if target == ALL_USERS.target:
            kept = users & (chunks.bitmap(KEPT_USERS, users.chunks) | rekept)
            restored[0] = restored.get(0, Bitmap()) | kept
        return Write(target, users, restored, traced=False)

    def _days(self, target: int, slots: dict[Slot, Reversed]) -> list[Write]:
        """The merger works out who leaves the days and roll-ups."""
        written: dict[int, Parts] = defaultdict(dict)
        for slot, found in slots.items():
            part, day = slot.day or 0, periods.day_of(slot.day or 0)
            if periods.layer_of(part) == periods.BARE:
                kept = chunks.bitmap(Source(target, periods.KEPT + day), [slot.number])
                added = found.users - found.before.get(part, NONE)
                written[part][slot.number] = added - kept.chunk(slot.number)
                continue
            written[part][slot.number] = found.before[part]
            for above in (day, *periods.roll_ups(day)) if found.users else ():
                written[above][slot.number] = written[above].get(slot.number, NONE) | found.users
        makers: dict[int, Callable[[Source, Bitmap], Write]] = {
            periods.BARE: Write.removing,
            periods.ROWS: partial(Write.of_rows, origin=Origin.UNDO, traced=False),
        }
        return [
            makers.get(periods.layer_of(part), Write.adding)(Source(target, part), Bitmap(users))
            for part, users in written.items()
        ]


def _loaded(digests: Digests) -> Parts:
    return dict(zip(digests, blobs.by_digest(list(digests.values())), strict=True))
