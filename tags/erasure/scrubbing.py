"""Taking some users of one chunk out of every bitmap and every change record."""

from collections import defaultdict

from config.database import batches, execute, execute_in, reading
from tags.bitmaps.bits import SPAN, Bits
from tags.query.program import Source
from tags.store import blobs, fence
from tags.store.writer import update_sizes

_BLOBS_AT_ONCE = 200


class Scrubber:
    def __init__(self, number: int, users: Bits) -> None:
        self._number, self._users = number, users
        self._holds: dict[bytes, bool] = {}

    def look_ahead(self) -> None:
        """Do most of the reading before the lock is taken."""
        with reading():
            self._holding("tags_chunk")
            self._holding("tags_trace")

    def scrub(self) -> set[Source]:
        """Call while `writing`. Returns the bitmaps whose bytes held one of the users."""
        stored, traced = self._holding("tags_chunk"), self._holding("tags_trace")
        for batch in batches(stored.keys() | traced.keys(), _BLOBS_AT_ONCE):
            outbox = blobs.Outbox()
            for digest, bits in zip(batch, blobs.by_digest(batch), strict=True):
                left = outbox.add_even_empty(bits - self._users)
                unless_empty = left if left.size else None
                if digest in stored:
                    self._replace(digest, unless_empty)
                # A change that wrote everyone says nothing of anyone.
                if digest in traced and len(bits) < SPAN:
                    self._retrace(digest, left, "part < 0")
                if digest in traced:
                    self._retrace(digest, unless_empty, "part >= 0")
            blobs.sweep([*batch, *(ref.digest for ref in outbox.flush())])
        sources = {source for each in stored.values() for source in each}
        update_sizes({source.target for source in sources})
        return sources | {source for each in traced.values() for source in each}

    def _holding(self, table: str) -> dict[bytes, list[Source]]:
        sql = (
            f"SELECT DISTINCT digest, target, part FROM {table} WHERE number = %s AND target <> %s"
        )
        found = defaultdict(list)
        for digest, *source in execute(sql, [self._number, fence.ERASED.target]):
            found[digest].append(Source(*source))
        for batch in batches(found.keys() - self._holds.keys(), _BLOBS_AT_ONCE):
            # A patch may have taken the user out of bytes that are still stored as its base.
            sql = "SELECT digest, base FROM tags_blob WHERE base IS NOT NULL AND digest IN ({})"
            bases: dict[bytes, bytes] = dict(execute_in(sql, batch))
            loaded = blobs.by_digest(batch), blobs.by_digest([bases.get(each) for each in batch])
            for digest, bits, base in zip(batch, *loaded, strict=True):
                self._holds[digest] = bool(bits & self._users or base & self._users)
        return {digest: sources for digest, sources in found.items() if self._holds[digest]}

    def _replace(self, old: bytes, new: blobs.Ref | None) -> None:
        update = "UPDATE tags_chunk SET digest = %s, size = %s, span = %s"
        action = update if new else "DELETE FROM tags_chunk"
        execute(
            f"{action} WHERE digest = %s AND number = %s AND target <> %s",
            [*(new or ()), old, self._number, fence.ERASED.target],
        )

    def _retrace(self, old: bytes, new: blobs.Ref | None, parts: str) -> None:
        action = "UPDATE tags_trace SET digest = %s" if new else "DELETE FROM tags_trace"
        execute(
            f"{action} WHERE digest = %s AND number = %s AND {parts}",
            [*([new.digest] if new else []), old, self._number],
        )
