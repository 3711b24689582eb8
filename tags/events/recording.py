"""Recording the occurrences that applications send. They cannot be undone.

A few new ones are appended to their event's tail. Many, or a correction, go the way of an import.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, time, tzinfo
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.errors import Refusal, quoted
from tags import changes
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.changes import Entry
from tags.events.occurrences import day_number, refuse_far_future
from tags.models import Kind
from tags.query.names import name_key
from tags.query.program import ALL_USERS, Source
from tags.store import chunks, days, folding, ids, names, occurrence_keys, properties, tail
from tags.store.drafts import Declared, Draft
from tags.store.lock import writing
from tags.store.tail import Sent
from tags.store.tombstones import erasures_since

MOST_APPENDED = 5000


class Occurrence(NamedTuple):
    user: str  # A clean ID.
    at: datetime | date | None = None  # Local without an offset, and now without a time.
    key: str | None = None  # From `clean_key`.
    properties: Mapping[str, Any] = {}  # As JSON has them.


class Batch(NamedTuple):
    """One write from an application. Users erased since it `began` stay erased."""

    actor: Actor
    event: str
    occurrences: Sequence[Occurrence]
    began: datetime


class Recorded(NamedTuple):
    first: list[bool]
    change: int | None


class _Row(NamedTuple):
    event: str  # Its key.
    day: int
    sent: Sent


Slot = tuple[str, int]  # An event's key, and a day.


def clean_key(raw: str | int) -> str:
    key, limit = str(raw).strip(), occurrence_keys.MAX_LENGTH
    if not 0 < len(key) <= limit or ids.NOT_TEXT.search(key):
        said = _("The key %(key)s is not 1 to %(limit)s characters of text. Check that it is one.")
        raise Refusal(said % {"key": quoted(key), "limit": limit})
    return key


def record(actor: Actor, event: str, occurrences: Sequence[Occurrence]) -> Recorded:
    """`first` is decided under the lock."""
    return record_each([Batch(actor, event, occurrences, timezone.now())])[0]


def record_each(batches: Sequence[Batch]) -> list[Recorded]:
    """As `record` for one after the other, but in one write. Call for several while `writing`."""
    moments = [batch.began for batch in batches]
    # The same user may stay erased for one and return with another.
    if (
        batches[1:]
        and (erasures := {*erasures_since(min(moments))})
        and erasures - {*erasures_since(max(moments))}
    ):
        return _in_halves(batches)
    if not any(batch.occurrences for batch in batches):
        return [Recorded([], None) for _batch in batches]
    if strict := {batch.event for batch in batches if batch.actor.known_names}:
        names.require_known(Kind.EVENT, strict)
    write = _Write([batch._replace(event=names.clean_event(batch.event)) for batch in batches])
    if len(write.rows) <= MOST_APPENDED:
        with writing(savepoint=False):
            if not write.corrects():
                return write.append()
            return _in_halves(batches) if batches[1:] else write.merge()
    return _in_halves(batches) if batches[1:] else write.merge()


def _in_halves(batches: Sequence[Batch]) -> list[Recorded]:
    half = len(batches) // 2
    return record_each(batches[:half]) + record_each(batches[half:])


def moment(at: datetime | date, zone: tzinfo) -> tuple[int, int, bool]:
    """Its day, its milliseconds since 1970, and whether it has a time of day."""
    exact = at if isinstance(at, datetime) else datetime.combine(at, time())
    local = exact.astimezone(zone) if exact.tzinfo else exact.replace(tzinfo=zone)
    return day_number(local.date()), periods.milliseconds(local), exact is at


class _Write:
    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches, self._began = batches, min(batch.began for batch in batches)
        self._names = {name_key(b.event): b.event for b in reversed(batches) if b.occurrences}
        events, zone = names.find_targets(Kind.EVENT, self._names), days.zone()
        readers = {
            key: properties.Reader(name, events.get(key)) for key, name in self._names.items()
        }
        read = [
            (key, *moment(each.at or b.began, zone), each.key, readers[key].read(each.properties))
            for b in batches
            for key in [name_key(b.event)]
            for each in b.occurrences
        ]
        refuse_far_future(max(day for _key, day, *_rest in read))
        self._declared: dict[str, dict[str, Declared]] = {k: r.declared for k, r in readers.items()}
        users = [each.user for batch in batches for each in batch.occurrences]
        self._positions = ids.assign(users, self._began)
        placed = self._positions.tolist()
        self.rows = [
            _Row(key, day, Sent(position, at, timed, own, held))
            for position, (key, day, at, timed, own, held) in zip(placed, read, strict=True)
        ]
        self._keyed: dict[str, dict[str, _Row]] = defaultdict(dict)  # The last of each key.
        for row in self.rows:
            if row.sent.key is not None:
                self._keyed[row.event][row.sent.key] = row
        self._had: dict[Slot, set[int]] = defaultdict(set)

    def corrects(self) -> bool:
        """Whether a key has been written before. A plain repeat of one in the tail is dropped."""
        repeats, spaces = [], occurrence_keys.spaces(self._keyed)
        for key, (event, space) in spaces.items():
            keyed = self._keyed[key]
            if occurrence_keys.written_before(space, list(keyed)):
                return True
            for source, head in tail.heads([event]).items():
                earlier = tail.index(source, head).by_key
                for repeated in filter(earlier.__contains__, keyed):
                    if earlier[repeated] != keyed[repeated].sent:
                        return True
                    repeats.append((keyed, repeated))
        for keyed, repeated in repeats:
            del keyed[repeated]
        return False

    def append(self) -> list[Recorded]:
        erased = self._admit()
        events = self._events()
        self._read_earlier(events)
        heads = tail.heads()
        for (key, day), sent in self._by_slot(erased).items():
            source = tail.source_of(events[key], day)
            heads[source] = tail.append(source, heads.get(source), sent)
        days.note_arrival(list(events.values()))
        numbers = self._enter(erased)
        if folding.is_due(heads):
            folding.fold()
        return self._answers(numbers)

    def merge(self) -> list[Recorded]:
        draft, numbers = Draft(permanent=True, began=self._began), list[int]()
        draft.name_users(Bitmap.of(self._positions))
        dated: dict[str, list[tuple[int, Sent]]] = defaultdict(list)
        for (key, day), sent in self._by_slot(()).items():
            dated[key] += [(day, each) for each in sent]
        for key, pairs in dated.items():
            their_days, every = zip(*pairs, strict=True)
            positions, table = tail.positions_of(every), tail.as_table(every)
            draft.occurred(self._names[key], positions, np.array(their_days), table)
            draft.assignment(Kind.EVENT, self._names[key]).properties = self._declared[key]
        draft.last_steps.append(
            lambda: self._read_earlier(names.find_targets(Kind.EVENT, self._names))
        )

        def enter(erased: Collection[int]) -> int:
            numbers.extend(self._enter(erased))
            return numbers[-1]

        changes.apply_for_good(draft, enter)
        return self._answers(numbers)

    def _admit(self) -> Collection[int]:
        """Makes the new users. Returns those who stay erased."""
        doubtful = self._positions
        if not erasures_since(self._began):
            doubtful = doubtful[~chunks.holding(ALL_USERS, doubtful)]
        return changes.keep_users(Bitmap.of(doubtful), self._began) if len(doubtful) else ()

    def _events(self) -> dict[str, int]:
        """By key, made where they are new, with their properties."""
        events = names.find_targets(Kind.EVENT, self._names)
        if new := {key: name for key, name in self._names.items() if key not in events}:
            events |= names.create_targets(Kind.EVENT, new)
        for key, event in events.items():
            if self._declared[key]:
                properties.declare(self._names[key], event, self._declared[key], for_good=True)
            if key in self._keyed:
                occurrence_keys.give_space(event, key)
        return events

    def _by_slot(self, erased: Collection[int]) -> dict[Slot, list[Sent]]:
        """What is to be stored."""
        found = defaultdict(list)
        for row in self.rows:
            stands = row.sent.key is None or self._keyed[row.event].get(row.sent.key) is row
            if stands and row.sent.position not in erased:
                found[row.event, row.day].append(row.sent)
        return found

    def _read_earlier(self, events: Mapping[str, int]) -> None:
        by_slot, heads = defaultdict(set), tail.heads(events.values())
        for row in self.rows:
            by_slot[row.event, row.day].add(row.sent.position)
        for (key, day), users in by_slot.items():
            if key in events:
                positions: Integers = np.fromiter(users, np.int64)
                stored = chunks.holding(Source(events[key], day), positions)
                self._had[key, day] = set(positions[stored].tolist())
                if head := heads.get(source := tail.source_of(events[key], day)):
                    self._had[key, day] |= tail.index(source, head).users & users

    def _spans(self) -> list[slice]:
        ends = accumulate(len(batch.occurrences) for batch in self._batches)
        return list(starmap(slice, pairwise([0, *ends])))

    def _enter(self, erased: Collection[int]) -> list[int]:
        return changes.record_each(
            [
                Entry(batch.actor, "events_sent", len({*users} - {*erased}), {"name": batch.event})
                for batch, span in zip(self._batches, self._spans(), strict=True)
                if (users := self._positions[span].tolist())
            ]
        )

    def _answers(self, numbers: list[int]) -> list[Recorded]:
        first, rest = [], iter(numbers)
        for row in self.rows:
            first.append(row.sent.position not in self._had[row.event, row.day])
            self._had[row.event, row.day].add(row.sent.position)
        return [
            Recorded(first[span], next(rest) if first[span] else None) for span in self._spans()
        ]
