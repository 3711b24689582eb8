"""Pins keep bytes alive for work that is too long for one transaction."""

from collections.abc import Iterable, Sequence

from core.database import execute, insert
from tags.models import Hold
from tags.query.program import AnySource
from tags.store import blobs, chunks, derived
from tags.store.lock import writing

_INTO = "INSERT INTO tags_pin (hold_id, target, part, number, digest, size, span)"
_RELEASED_PER_TRANSACTION = 300


def pin_present(sources: Sequence[AnySource]) -> int:
    """Keep these bitmaps as they are now, for `chunks.manifest(hold=…)` to read later."""
    head, rows_of = chunks.wanted(derived.stored_sources(sources), "tags_chunk")
    with writing():
        hold = Hold.objects.create().pk
        execute(f"{head} {_INTO} SELECT {hold}, target, part, number, digest, size, span {rows_of}")
    return hold


def pin_staged(hold: int, digests: Iterable[bytes]) -> None:
    insert(_INTO + " VALUES {}", ((hold, 0, 0, 0, digest, 0, 0) for digest in digests))


def release_staged(hold: int) -> None:
    """Bit by bit, since deleting bytes takes about as long as storing them."""
    some = f"SELECT id FROM tags_pin WHERE hold_id = %s LIMIT {_RELEASED_PER_TRANSACTION}"
    while True:
        with writing(ahead=True):
            pinned = execute(f"DELETE FROM tags_pin WHERE id IN ({some}) RETURNING digest", [hold])
            blobs.sweep(digest for (digest,) in pinned)
            if len(pinned) < _RELEASED_PER_TRANSACTION:
                return release(hold)


def release(hold: int) -> None:
    with writing(ahead=True):
        pinned = execute("DELETE FROM tags_pin WHERE hold_id = %s RETURNING digest", [hold])
        Hold.objects.filter(pk=hold).delete()
        blobs.sweep(digest for (digest,) in pinned)
