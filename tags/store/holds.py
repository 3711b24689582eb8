"""Pins keep bytes alive for work that is too long for one transaction."""

from collections.abc import Iterable, Sequence

from config.database import execute, insert
from tags.models import Hold
from tags.query.program import Source
from tags.store import blobs, chunks
from tags.store.blobs import Ref
from tags.store.lock import writing

_INTO = "INSERT INTO tags_pin (hold_id, target, part, number, digest, size, span)"


def pin_present(sources: Sequence[Source]) -> int:
    """Keep these bitmaps as they are now, for `chunks.manifest(hold=…)` to read later."""
    head, rows_of = chunks.wanted(list(dict.fromkeys(sources)), "tags_chunk")
    with writing():
        hold = Hold.objects.create().pk
        execute(f"{head} {_INTO} SELECT {hold}, target, part, number, digest, size, span {rows_of}")
    return hold


def pin_staged(hold: int, refs: Iterable[Ref]) -> None:
    insert(_INTO + " VALUES {}", ((hold, 0, 0, 0, *ref) for ref in refs))


def release(hold: int) -> None:
    with writing():
        pinned = execute("DELETE FROM tags_pin WHERE hold_id = %s RETURNING digest", [hold])
        Hold.objects.filter(pk=hold).delete()
        blobs.sweep(digest for (digest,) in pinned)
