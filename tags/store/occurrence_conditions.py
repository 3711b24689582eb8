"""Works out a measure's range or a sequence into a bitmap. Import it late: it loads pyarrow."""

from collections.abc import Callable

import numpy as np

from tags.bitmaps.bits import Bits
from tags.query import measuring, occurrences, sequencing
from tags.query.occurrence_sources import Dates, MeasureSource, Selection, SequenceSource
from tags.store.occurrence_columns import ChunkReader


def users_in(source: MeasureSource | SequenceSource, reader: ChunkReader) -> Callable[[], Bits]:
    """It reads the database at once, and returns the rest of the work for any thread to do."""
    if isinstance(source, SequenceSource):
        return _in_sequence(source, reader)
    read = reader.selected(source.measure.selection, measuring.columns_read(source.measure))
    return lambda: measuring.users_in(source, read())


def _in_sequence(source: SequenceSource, reader: ChunkReader) -> Callable[[], Bits]:
    reads = {band: sequence_of(band, reader) for band in sequencing.bands(source)}

    def passing() -> Bits:
        users = (sequencing.passing(b, *reads[b](), reader.zone, reader.now) for b in reads)
        return Bits.of(np.concatenate(list(users)))

    return passing


def sequence_of(
    source: SequenceSource, reader: ChunkReader
) -> Callable[[], tuple[sequencing.Starts, list[occurrences.Occurrences]]]:
    starts, steps = _starts(source.first, reader), [_timed(each, reader) for each in source.steps]
    return lambda: (starts(), [read() for read in steps])


def _starts(first: Selection | Dates, reader: ChunkReader) -> Callable[[], sequencing.Starts]:
    if isinstance(first, Selection):
        read = _timed(first, reader)
        return lambda: sequencing.from_events(read())
    dates = reader.dates(first.planes)
    return lambda: sequencing.from_dates(first, *dates(), reader.zone, reader.now)


def _timed(selection: Selection, reader: ChunkReader) -> Callable[[], occurrences.Occurrences]:
    return reader.selected(selection, occurrences.columns_for(selection, sequencing.COLUMNS))
