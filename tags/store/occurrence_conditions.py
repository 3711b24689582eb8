"""Works out a measure's range or a sequence into a bitmap. Import it late: it loads pyarrow."""

from collections.abc import Callable

from tags.bitmaps.bits import Bits
from tags.bitmaps.rows import USER
from tags.query import measuring, occurrences, sequencing
from tags.query.occurrence_sources import Dates, Kind, MeasureSource, Selection, SequenceSource
from tags.store.occurrence_columns import ChunkReader


def users_in(source: MeasureSource | SequenceSource, reader: ChunkReader) -> Callable[[], Bits]:
    """It reads the database at once, and returns the rest of the work for any thread to do."""
    if isinstance(source, SequenceSource):
        return _in_sequence(source, reader)
    measure = source.measure
    if (measure.kind, source.low, source.high) == (Kind.TIMES, 1, None):
        read = reader.selected(measure.selection, measuring.columns_read(measure))
        return lambda: Bits.of(read()[USER])
    measured = reader.measured(measure)

    def in_range() -> Bits:
        found = measured()
        return Bits.of(found.users[measuring.in_range(source, found)])

    return in_range


def _in_sequence(source: SequenceSource, reader: ChunkReader) -> Callable[[], Bits]:
    starts, then = _starts(source.first, reader), _timed(source.then, reader)
    return lambda: Bits.of(sequencing.passing(source, starts(), then(), reader.zone, reader.now))


def _starts(first: Selection | Dates, reader: ChunkReader) -> Callable[[], sequencing.Starts]:
    if isinstance(first, Selection):
        read = _timed(first, reader)
        return lambda: sequencing.from_events(read())
    dates = reader.dates(first.planes)
    return lambda: sequencing.from_dates(first, *dates(), reader.zone, reader.now)


def _timed(selection: Selection, reader: ChunkReader) -> Callable[[], occurrences.Occurrences]:
    return reader.selected(selection, occurrences.columns_for(selection, sequencing.COLUMNS))
