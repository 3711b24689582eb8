"""Sources that are not stored, but worked out from stored ones: by text and by occurrences.

What it remembers is kept with the digests that it was read from, so it is never stale.
"""

import threading
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache
from django.utils import timezone

from core import threads
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, WORDS, Bits
from tags.query.occurrence_sources import (
    Dates,
    Measure,
    MeasureSource,
    Planes,
    Selection,
    SequenceSource,
)
from tags.query.program import AnySource, OccurrenceSource, Program, Source, TextSource, TopSource
from tags.store import blobs, days, tail, text_conditions
from tags.store.blobs import ChunkList, Ref

if TYPE_CHECKING:
    from tags.store.occurrence_columns import ChunkReader, Stored

_RESULT_BYTES = 128 << 20
_LAYERS = (periods.BARE, periods.ROWS, periods.TAIL)


class _Result(NamedTuple):
    read: list[Any]
    refs: dict[int, Ref]


def _weight(result: _Result) -> int:
    return min(500 + 60 * len(result.read) + WORDS * 8 * len(result.refs), _RESULT_BYTES)


_results: LRUCache[Hashable, _Result] = LRUCache(_RESULT_BYTES, _weight)
_lock = threading.Lock()


def any_among(sources: Sequence[AnySource]) -> bool:
    return not {Source}.issuperset(map(type, sources))


def need_every_chunk(sources: Sequence[AnySource]) -> bool:
    return TopSource in map(type, sources)


def stored_sources(sources: Sequence[AnySource]) -> list[Source]:
    """The stored parts from which these are read, each once."""
    return list(dict.fromkeys(stored for source in sources for stored in _read_for(source)))


def _read_for(source: AnySource) -> Sequence[Source]:
    if isinstance(source, Source):
        return [source]
    return text_conditions.read_for(source) if isinstance(source, TextSource) else _parts(source)


@lru_cache(maxsize=64)
def _parts(of: Any) -> list[Source]:
    match of:
        case Selection(target, on):
            return [Source(target, layer + day) for day in on for layer in _LAYERS]
        case Planes(target, parts):
            return [Source(target, part) for part in parts]
        case MeasureSource(inner) | Measure(_, inner) | Dates(inner):
            return _parts(inner)
        case SequenceSource(first):
            return [part for step in (first, *of.steps) for part in _parts(step)]
        case TopSource(by, _, _, among):
            return _parts(by) + stored_sources(among.sources)
    raise TypeError(of)


def _follows_the_clock(of: Any) -> bool:
    match of:
        case Selection() | Dates():
            return of.moments is not None
        case MeasureSource(inner) | Measure(_, inner):
            return _follows_the_clock(inner)
        case SequenceSource(first):
            return not of.followed or _follows_the_clock(first)
        case TopSource(by, _, _, among):
            return any(map(_follows_the_clock, (by, *among.sources)))
    return False


class Deriver:
    """Given the chunks of the `stored_sources`, at one moment."""

    def __init__(self, stored: Mapping[Source, ChunkList], now: datetime | None = None) -> None:
        self._stored, self._now = stored, now or timezone.now()

    def lists(
        self, sources: Sequence[AnySource], numbers: Collection[int] | None = None
    ) -> list[ChunkList]:
        """Each source's chunks. It may leave out those that are not among `numbers`."""
        return [self._list(source, numbers) for source in sources]

    def has(self, source: OccurrenceSource, position: int) -> bool:
        from tags.store import occurrence_conditions  # Late, since every command would pay for it.

        number, offset = divmod(position, SPAN)
        if isinstance(source, TopSource):
            return offset in blobs.load([self._ranked(source).get(number)])[0]
        return bool(occurrence_conditions.users_in(source, self.reader(number, offset))())

    def reader(self, number: int, only: int | None = None) -> "ChunkReader":
        from tags.store.occurrence_columns import ChunkReader  # Likewise.

        now = periods.milliseconds(self._now)
        return ChunkReader(self._for_readers, number, self._zone, now, only)

    @cached_property
    def _for_readers(self) -> "Stored":
        from tags.store.occurrence_columns import Stored  # Likewise.

        return Stored(self._stored)

    @cached_property
    def _zone(self) -> Any:
        return days.zone()

    def _list(self, source: AnySource, numbers: Collection[int] | None) -> ChunkList:
        match source:
            case Source():
                return self._stored[source]
            case TextSource():
                return text_conditions.worked_out(source, self._stored, numbers)
            case TopSource():
                return ChunkList(self._ranked(source))
        return ChunkList(dict(self._by_chunk(source, numbers)))

    def _by_chunk(
        self, source: MeasureSource | SequenceSource, numbers: Collection[int] | None
    ) -> Iterator[tuple[int, Ref]]:
        from tags.store import occurrence_conditions  # Likewise.

        held, due = self._digests(source), {}
        for number in sorted({n for each in held for n in each if numbers is None or n in numbers}):
            key, read = (source, self._zone, number), [each.get(number) for each in held]
            if (refs := _remembered(key, read)) is None:
                due[number] = key, read
            else:
                yield from refs.items()
        tasks = (occurrence_conditions.users_in(source, self.reader(number)) for number in due)
        for number, bits in zip(due, threads.in_order(tasks), strict=True):
            yield from _kept(source, *due[number], {number: bits}).items()

    def _ranked(self, source: TopSource) -> dict[int, Ref]:
        from tags.store import rankings  # Likewise.

        key, held = (source, self._zone), self._digests(source)
        read = [item for each in held for item in (*each.items(), None)]
        if (refs := _remembered(key, read)) is None:
            among = self._members(source.among)
            found = rankings.highest(source, among, {n: self.reader(n) for n in among.chunks})
            refs = _kept(source, key, read, found.chunks)
        return refs

    def _members(self, program: Program) -> Bitmap:
        lists = self.lists(program.sources)
        return Bitmap(
            (n, next(program.run(blobs.load([each.refs.get(n) for each in lists]))))
            for n in sorted(lists[0].refs)
        )

    def _digests(self, source: OccurrenceSource) -> list[Mapping[int, Any]]:
        """For each part that it reads, what tells each chunk's content."""
        lists = map(self._stored.__getitem__, _parts(source))
        return [each.last_pieces if isinstance(each, tail.Tail) else each.refs for each in lists]


def _remembered(key: Hashable, read: list[Any]) -> dict[int, Ref] | None:
    with _lock:
        earlier = _results.get(key)
    return earlier.refs if earlier and earlier.read == read else None


def _kept(
    source: OccurrenceSource, key: Hashable, read: list[Any], found: Mapping[int, Bits]
) -> dict[int, Ref]:
    refs = {number: blobs.Computed.ref(bits) for number, bits in found.items() if bits}
    if not _follows_the_clock(source):
        with _lock:
            _results[key] = _Result(read, refs)
    return refs
