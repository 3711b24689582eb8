"""The chunks of each source, remembered for as long as its stamp stays."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext

from cachetools import LRUCache
from django.db import connection

from core.database import is_reading, reading
from tags.query.program import AnySource, Source
from tags.store import derived, stamps, tail
from tags.store.blobs import ChunkList, Ref

_MOST_REFS = 100_000  # About 35 MB.
_BRIEF_COUNT = 2000  # Chunks.
_STAMP = "(SELECT stamp FROM tags_source_stamp WHERE {source})"
# "=" if the stamp is the known one, nothing if the source is empty, or else its stamp and chunks.
_NEWS = (
    f"CASE WHEN {_STAMP} = known THEN '=' ELSE COALESCE({_STAMP}, 0) || ' ' ||"
    " (SELECT {join}(number || ' ' || {hex} || ' ' || size || ' ' || span, ' ')"
    " FROM tags_chunk WHERE {source}) END"
)
_EMPTY = 0, ChunkList({})
_remembered: LRUCache[Source, tuple[int, ChunkList]] = LRUCache(
    _MOST_REFS, lambda stamped: min(5 + len(stamped[1].refs), _MOST_REFS)
)
_lock = threading.Lock()


def current(sources: Sequence[AnySource], state: stamps.State | None) -> list[ChunkList]:
    """At one moment, at which it also confirms `state`."""
    # Deriving a source may take long, and a write would sweep blocks meanwhile.
    with reading() if derived.any_among(sources) else nullcontext():
        return deriver(sources, state).lists(sources)


def deriver(sources: Sequence[AnySource], state: stamps.State | None = None) -> derived.Deriver:
    """For these sources as they are. Use it while `reading`."""
    return derived.Deriver(_stored(derived.stored_sources(sources), state))


def _stored(sources: Sequence[Source], state: stamps.State | None) -> dict[Source, ChunkList]:
    if not sources:  # Such as those of a window without days.
        return {}
    with _lock:
        known = {source: _remembered.get(source, _EMPTY) for source in sources}
    asked = [(*source, stamp) for source, (stamp, _chunks) in known.items()]
    changed = {
        source: _parsed(source, news) if news else _EMPTY
        for source, news in zip(known, stamps.each(_NEWS, asked, state), strict=True)
        if news != "=" and (news or known[source] is not _EMPTY)
    }
    if changed:
        known |= changed
        if is_reading() or not connection.in_atomic_block:
            with _lock:
                _remembered.update(changed)
        # The next write would sweep bytes from under a long count that has no transaction.
        if state and sum(len(chunks.refs) for _stamp, chunks in known.values()) > _BRIEF_COUNT:
            raise stamps.Outdated
    return {source: chunks for source, (_stamp, chunks) in known.items()}


def _parsed(source: Source, news: str) -> tuple[int, ChunkList]:
    stamp, *cells = news.split()
    numbers, sizes, spans = (map(int, cells[column::4]) for column in (0, 2, 3))
    refs = map(Ref, map(bytes.fromhex, cells[1::4]), sizes, spans)
    return int(stamp), tail.as_list(source, dict(zip(numbers, refs, strict=True)))
