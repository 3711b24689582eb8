"""Puts merged chunks, their bytes and their change record into SQL."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import connection

from core.database import batches, execute_in, insert, write_if_possible
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.models import Hold, Trace
from tags.store import blobs, pins, tombstones, twins
from tags.store.blobs import Ref
from tags.store.lock import assert_writing, writing
from tags.store.merging import Merge, MergedChunk, Merger, Write

BYTES_PER_TRANSACTION = 4 << 20
_PATCHES_PER_TRANSACTION = 300


class Writer:
    """`merge` and `commit` belong in one `writing` block. With a hold, `stage` may come first."""

    def __init__(self, hold: int | None = None, began: datetime | None = None) -> None:
        self.hold, self._began = hold, began
        self._patches = hold is None  # A bulk load stores whole chunks.
        self._outbox = blobs.Outbox()
        self._merger = Merger(self._keep, self.store)

    def stage(self, writes: list[Write]) -> None:
        """Merge and store ahead, in short transactions, so that the last one only swaps digests."""
        for _ in self._merger.run(writes, racing=True):
            pass
        self._flush()

    def stage_patches(self, writes: list[Write]) -> None:
        """As `stage`, for many chunks that each change little. A patch's base needs the lock."""
        self.stage([write for write in writes if write.origin])  # Rows have no patches.
        self._patches, writes = True, [write for write in writes if not write.origin]
        widest = max(len(write.users.chunks) for write in writes)
        for some in batches(writes, _PATCHES_PER_TRANSACTION // (widest + 1) + 1):
            with writing(ahead=True):
                self.stage(some)

    def merge(self, writes: list[Write]) -> list[MergedChunk]:
        return list(self._merger.run(tombstones.without_erased(writes, self._began)))

    def write(self, writes: list[Write], change: int | None = None) -> None:
        """Merge and commit as they are, even for users who have just been erased."""
        self.commit(list(self._merger.run(writes)), change)

    def commit(
        self,
        merged: list[MergedChunk],
        change: int | None = None,
        then: Callable[[], list[bytes]] = list,
    ) -> None:
        """`then` may refer to bytes given to `store`, and returns digests to sweep."""
        assert_writing()
        self._flush()
        changed = [
            (chunk.write.target, part, chunk.number, merge)
            for chunk in merged
            for part, merge in chunk.parts.items()
            if merge.new != merge.old
        ]
        insert(
            "INSERT INTO tags_chunk (target, part, number, digest, size, span) VALUES {}"
            " ON CONFLICT (target, part, number) DO UPDATE"
            " SET digest = excluded.digest, size = excluded.size, span = excluded.span",
            ((*place, *merge.new) for *place, merge in changed if merge.new),
        )
        emptied, followed = defaultdict(list), []
        for target, part, number, merge in changed:
            if not merge.new:
                emptied[target, part].append(number)
        for source, numbers in emptied.items():
            sql = "DELETE FROM tags_chunk WHERE target = %s AND part = %s AND number IN ({})"
            execute_in(sql, numbers, *source)
        resized = {target for target, part, *_ in changed if part == 0 and target > 0}
        update_sizes(resized)
        for tag in resized and resized & twins.suppressing_tags():
            moved = Bitmap((number, _moved(m)) for at, _, number, m in changed if at == tag)
            followed.append(twins.following(tag, moved))
        if change is not None:
            _save_traces(change, merged)
        dropped = [*then(), *(merge.old.digest for *_, merge in changed if merge.old)]
        if self.hold is None:
            blobs.sweep(dropped)
        else:  # They go with the hold, in short transactions.
            pins.pin_staged(self.hold, dropped)
        if followed:
            Writer().write(followed)

    def store(self, bits: Bits) -> Ref | None:
        """For the change record, which may hold an empty set."""
        return self._stored(self._outbox.add_even_empty(bits))

    def _keep(self, bits: Bits, old: Ref | None, flipped: Bits) -> Ref | None:
        if not self._patches:
            return self._stored(self._outbox.add(bits))
        if ref := self._outbox.add_changed(bits, old, flipped):
            blobs.remember(ref.digest, bits)  # The next count will want it.
        return self._stored(ref)

    def _stored(self, ref: Ref | None) -> Ref | None:
        if self._outbox.nbytes > BYTES_PER_TRANSACTION:
            self._flush()
        return ref

    def _flush(self) -> None:
        if self.hold is None:
            self._outbox.flush()
        else:
            with writing(ahead=True):
                pins.pin_staged(self.hold, (ref.digest for ref in self._outbox.flush()))


@contextmanager
def staging(large: bool, began: datetime | None = None) -> Iterator[Writer]:
    """A writer that can `stage`, if the change is large and no transaction is open yet."""
    hold = Hold.objects.create().pk if large and not connection.in_atomic_block else None
    try:
        yield Writer(hold, began)
    finally:
        if hold is not None:
            with write_if_possible():  # The change may be made, and the hold expires by itself.
                pins.release_staged(hold)


def _moved(merge: Merge) -> Bits:
    old, new = blobs.load([merge.old, merge.new])
    return old ^ new


def update_sizes(targets: Iterable[int]) -> None:
    execute_in(
        "UPDATE tags_target SET size = (SELECT COALESCE(SUM(size), 0) FROM tags_chunk"
        " WHERE target = tags_target.id AND part = 0) WHERE id IN ({})",
        targets,
    )


def _save_traces(change: int, merged: list[MergedChunk]) -> None:
    insert(
        "INSERT INTO tags_trace (change_id, target, number, part, digest) VALUES {}",
        (
            (change, chunk.write.target, chunk.number, part, ref.digest)
            for chunk in merged
            for part, ref in (
                (-chunk.write.only if chunk.write.only else Trace.WRITTEN, chunk.written),
                (Trace.CHANGED, chunk.changed),
                *((part, merge.before) for part, merge in chunk.parts.items()),
            )
            if ref
        ),
    )
