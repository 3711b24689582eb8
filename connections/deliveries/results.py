"""Whether a delivery worked: what its groups did, each user from their own sending time."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from django.utils import timezone
from numpy.typing import NDArray

from accounts.roles import Actor
from connections.models import Delivery
from core.database import reading
from tags.bitmaps import periods, rows
from tags.bitmaps.bits import SPAN
from tags.bitmaps.planes import UNIT
from tags.bitmaps.rows import AT, TIMED, USER
from tags.campaigns.means import Means, Sample
from tags.campaigns.rates import Comparison, Rate
from tags.events import activity
from tags.models import Target
from tags.models.catalogue import HELD_OUT, SENT
from tags.query import measuring, occurrences, tree
from tags.query.functions.measures import Times
from tags.query.names import name_key
from tags.query.occurrence_sources import Kind, Measure, MeasureSource, Selection
from tags.query.occurrences import DAY, Occurrences
from tags.query.program import ALL_USERS
from tags.store import chunk_lists, chunks, days, own_events
from tags.store.catalogue import SqlCatalogue, refusing
from tags.store.occurrence_columns import ChunkReader

_DAY = 86_400_000
Key = tuple[bool, str]  # Whether they were held out, and the key of their variant.


@dataclass(frozen=True)
class Group:
    name: str = ""  # Of its variant.
    held_out: bool = False
    reached: int = 0
    waiting: int = 0  # Those whose days have not all passed.
    sums: Sample = Sample()  # noqa: RUF009
    rates: Comparison | None = None  # Against the baseline.
    means: Means | None = None

    @property
    def rate(self) -> Rate:
        return Rate(self.reached, self.sums.users)


class _Starts(NamedTuple):
    """Each user's first occurrence."""

    users: NDArray
    at: NDArray
    day: NDArray
    groups: NDArray
    keys: list[Key]


def compare(
    actor: Actor, delivery: Delivery, event: Target, summed: str, within: int
) -> list[Group]:
    """The baseline comes first: the holdout or, without one, the first variant."""
    property = activity.property_of(actor, event, summed, summed=True)
    zone, found = days.zone(), defaultdict[Key, Group](Group)
    since = tree.DayRange(str(timezone.localdate(delivery.created_at, zone)), "today+2")
    own, began = tree.HasValue(own_events.DELIVERY, (delivery.name,)), delivery.created_at
    now = periods.milliseconds(timezone.now())
    with reading(), refusing():
        catalogue = SqlCatalogue()
        sent, held = (
            Times(e, since, filter=own).measure(catalogue).selection for e in (SENT, HELD_OUT)
        )
        outcome = Times(event.name, since).measure(catalogue).selection
        measure = (
            Measure(Kind.SUM, outcome, property.key) if property else Measure(Kind.TIMES, outcome)
        )
        measures = (Measure(Kind.TIMES, sent), Measure(Kind.TIMES, held), measure)
        deriver = chunk_lists.deriver([MeasureSource(each, 1, None) for each in measures])
        for _source, number in chunks.refs_of([ALL_USERS]):
            reader = deriver.reader(number)
            starts = _starts(reader, sent, held, periods.milliseconds(began))
            if not len(starts.users):
                continue
            names = [*measuring.columns_read(measure), AT, TIMED]
            later = _following(reader.selected(outcome, names)(), starts, within)
            done = measuring.measured(measure, later)
            theirs = starts.groups[starts.users.searchsorted(done.users)]
            for label, key in enumerate(starts.keys):
                if size := int((inside := starts.groups == label).sum()):
                    numbers, so_far = done.numbers[theirs == label], found[key]
                    found[key] = Group(
                        reached=so_far.reached + len(numbers),
                        waiting=so_far.waiting
                        + int((starts.at[inside] + within * _DAY > now).sum()),
                        sums=so_far.sums + Sample.of(numbers, size, UNIT if property else 1),
                    )
    spelled = {name_key(name): name for name, _weight in delivery.variants}
    order = sorted(found, key=lambda key: (not key[0], key[1]))
    groups = [replace(found[k], held_out=k[0], name=spelled.get(k[1], k[1])) for k in order]
    return [*groups[:1], *(_against(groups[0], each) for each in groups[1:])]


def _starts(reader: ChunkReader, sent: Selection, held: Selection, since: int) -> _Starts:
    """An earlier delivery of the same name does not count."""
    keys: dict[Key, int] = {}
    pieces = []
    for is_held, selection in ((False, sent), (True, held)):
        names = occurrences.columns_for(selection, [AT, rows.column_of(own_events.VARIANT)])
        found = reader.selected(selection, names)()
        found = found.where(found[AT] >= since)
        variant = found.property(own_events.VARIANT)
        texts = [*(variant.keys.to_pylist() if variant.keys else ()), ""]
        labels = np.array([keys.setdefault((is_held, text), len(keys)) for text in texts])
        groups = labels[np.where(variant.flags, variant.values.astype(np.int64), -1)]
        pieces.append(np.stack([found[USER], found[AT], found[DAY], groups]))
    every = np.concatenate(pieces, axis=1)
    every = every[:, np.lexsort((every[1], every[0]))]
    users, at, day, groups = every[:, np.diff(every[0], prepend=-1) != 0]
    return _Starts(users, at, day, groups, list(keys))


def _following(found: Occurrences, starts: _Starts, within: int) -> Occurrences:
    """As for `followed_by`, one without a time of day is later if it is on the same day."""
    places = np.full(SPAN, -1)
    places[starts.users] = np.arange(len(starts.users))
    found = found.where(places[found[USER]] >= 0)
    own = places[found[USER]]
    after = np.where(found[TIMED], found[AT] > starts.at[own], found[DAY] >= starts.day[own])
    return found.where(after & (found[AT] <= starts.at[own] + within * _DAY))


def _against(baseline: Group, group: Group) -> Group:
    both = min(group.sums.users, baseline.sums.users) > 1
    means = Means(group.sums, baseline.sums) if both else None
    return replace(group, rates=Comparison(group.rate, baseline.rate), means=means)
