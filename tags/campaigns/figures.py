"""One user's figures for Why, from their occurrences. Import it late: it loads pyarrow."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tags.attribute_types import NUMBER
from tags.bitmaps import periods, planes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.bitmaps.rows import AT, TIMED
from tags.query import measuring, occurrences, sequencing
from tags.query.compiler import Catalogue
from tags.query.functions.rankings import Top
from tags.query.occurrence_sources import (
    Kind,
    Measure,
    MeasureSource,
    Planes,
    Selection,
    SequenceSource,
)
from tags.query.occurrences import Occurrences
from tags.query.program import ALL_USERS, OccurrenceSource, Source
from tags.query.sequencing import Starts
from tags.query.spec import Chain, Moment, Occurred
from tags.query.tree import Query
from tags.segments import audiences
from tags.store import chunk_lists, days, occurrence_conditions
from tags.store.occurrence_columns import ChunkReader


class UserFigures:
    """Use it inside one `reading` block."""

    def __init__(self, position: int, catalogue: Catalogue) -> None:
        self._number, self._offset = divmod(position, SPAN)
        self._catalogue, self._zone = catalogue, days.zone()

    def occurred(self, selection: Selection) -> Occurred | None:
        reader = self._reader(_whole(Measure(Kind.TIMES, selection)))
        found = reader.selected(selection, occurrences.columns_for(selection, [AT, TIMED]))()
        if not len(found):
            return None
        first, last = (
            self._moment(found[AT][i], found[TIMED][i]) for i in _in_order(found)[[0, -1]]
        )
        return Occurred(len(found), first, last)

    def number(self, measure: Measure) -> str | None:
        found = self._reader(_whole(measure)).measured(measure)().exact()
        if not found and not measure.kind.none_is_zero:
            return None
        return _shown(sum(found), measure.kind.counts)

    def cut(self, top: Query) -> tuple[int, str] | None:
        assert isinstance(top, Top)
        if not (members := audiences.members(top)):
            return None
        by = top.ranked_by(self._catalogue)
        counts = isinstance(by, Measure) and by.kind.counts
        return len(members), _shown(min(_lowest_in_each_chunk(by, members)), counts)

    def chain(self, source: SequenceSource) -> Chain | None:
        """It halves the starts and then each step's occurrences, asking what the count asks."""
        reader = self._reader(source)
        starts, steps = occurrence_conditions.sequence_of(source, reader)()
        if not len(latest_first := _in_order(starts)[::-1]):
            return None

        def passes(asked: SequenceSource, which: NDArray, found: list[Occurrences]) -> bool:
            some = {name: column[which] for name, column in starts.items()}
            return len(sequencing.passing(asked, some, found, self._zone, reader.now)) > 0

        start = _first_that_does(latest_first, lambda which: passes(source, which, steps))
        followed = partial(passes, replace(source, followed=True), start)
        links = _earliest(steps, followed) if followed(steps) else []
        [at], [timed] = starts[AT][start], starts[TIMED][start]
        first, deadline = self._moment(at, timed), int(at) + source.within
        if source.days and not timed:
            deadline = periods.midnight(first.day.toordinal() + source.days, self._zone)
        moments = [self._moment(each[AT][0], each[TIMED][0]) for each in links]
        return Chain(first, moments, self._moment(deadline, True), deadline < reader.now)

    def _reader(self, source: OccurrenceSource) -> ChunkReader:
        return chunk_lists.deriver([ALL_USERS, source]).reader(self._number, self._offset)

    def _moment(self, at: int, timed: bool) -> Moment:
        local = datetime.fromtimestamp(int(at) // 1000, self._zone)
        clock = f" {local:%H:%M:%S}".removesuffix(":00") if timed else ""
        return Moment(local.date(), f"{local.date()}{clock}")


def _whole(measure: Measure) -> MeasureSource:
    return MeasureSource(measure, None, None)


def _in_order(found: Occurrences | Starts) -> NDArray:
    """Their places, by time. One with no time of day comes first in its day."""
    return np.lexsort((found[TIMED], found[AT]))


def _first_that_does(places: NDArray, any_does: Callable[[NDArray], bool]) -> NDArray:
    """That place alone or, if none does, the first."""
    at = bisect_left(range(len(places)), True, key=lambda last: any_does(places[: last + 1]))
    return places[[at % len(places)]]


def _earliest(
    steps: list[Occurrences], is_whole: Callable[[list[Occurrences]], bool]
) -> list[Occurrences]:
    """Of each step, only the first occurrence with which the chain is still whole."""
    if not steps:
        return []
    step, *rest = steps

    def only(which: NDArray) -> Occurrences:
        return step.where(np.isin(np.arange(len(step)), which))

    link = only(_first_that_does(_in_order(step), lambda which: is_whole([only(which), *rest])))
    return [link, *_earliest(rest, lambda later: is_whole([link, *later]))]


def _lowest_in_each_chunk(by: Measure | Planes, users: Bitmap) -> Iterator[measuring.Number]:
    if isinstance(by, Planes):
        deriver = chunk_lists.deriver([Source(by.target, part) for part in by.parts])
        for number, bits in users.chunks.items():
            yield planes.extreme(deriver.reader(number).parts(by), bits, greatest=False)
        return
    deriver = chunk_lists.deriver([ALL_USERS, _whole(by)])
    for number, bits in users.chunks.items():
        found = deriver.reader(number).measured(by)()
        found = found.take(bits.holds(found.users))
        yield measuring.highest([found], len(found.users))


def _shown(number: measuring.Number, counts: bool) -> str:
    """An average is rounded as in an export."""
    if counts:
        return f"{number:,}"
    return NUMBER.show(
        math.floor(abs(Fraction(number)) + Fraction(1, 2)) * (-1 if number < 0 else 1)
    )
