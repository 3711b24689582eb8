"""Receiving a room's events, which come late, twice and in any order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import batches
from core.errors import Refusal, TooLarge
from leaderboard import events, hosts, rooms, times
from leaderboard.events import Event
from leaderboard.ledger import Ledger
from leaderboard.models import Room
from tags.bitmaps.bitmap import Bitmap
from tags.store import days, ids, tombstones
from tags.store.lock import writing

MAX_EVENTS = 100_000
PER_TRANSACTION = 5000  # Other writers get their turn in between.


@dataclass
class Receipt:
    accepted: int = 0
    duplicates: int = 0
    rejected: dict[int, str] = field(default_factory=dict)  # Why, by place in the batch.


class Batch(NamedTuple):
    """One write from an application. Users erased since it `began` stay erased."""

    room: str
    events: Sequence[Any]
    began: datetime
    host: str = ""  # From `hosts.clean`.
    actor: Actor | None = None


class _Arrival(NamedTuple):
    event: Event
    receipt: Receipt
    place: int  # In its batch.
    began: datetime

    def reject(self, why: object) -> None:
        self.receipt.rejected[self.place] = str(why)


def receive(key: str, batch: Sequence[Any], host: str = "") -> Receipt:
    """Judge each event alone. Those accepted are on disk when this returns."""
    return receive_each([Batch(key, batch, timezone.now(), host)])[0]


def receive_each(sent: Sequence[Batch]) -> list[Receipt]:
    """As `receive` for one after the other, but each room is loaded and saved once."""
    receipts, zone, now = [Receipt() for _each in sent], days.zone(), times.now()
    by_room: dict[str, list[_Arrival]] = {}
    hosting: dict[str, list[Batch]] = defaultdict(list)
    for batch, receipt in zip(sent, receipts, strict=True):
        readable = by_room.setdefault(key := rooms.clean_key(batch.room), [])
        if batch.host:
            hosting[key].append(batch)
        if len(batch.events) > MAX_EVENTS:
            raise TooLarge(_("A batch may have %s events. Send it in parts.") % f"{MAX_EVENTS:,}")
        for place, raw in enumerate(batch.events):
            try:
                readable.append(_Arrival(events.read(raw, zone, now), receipt, place, batch.began))
            except Refusal as refusal:
                receipt.rejected[place] = str(refusal)
    for key, readable in by_room.items():
        for some in list(batches(readable, PER_TRANSACTION)) or [[]]:
            with writing():
                _enter(key, some, hosting[key])
    return receipts


def _enter(key: str, arrivals: list[_Arrival], hosting: list[Batch]) -> None:
    room = Room.objects.filter(key=key).first()
    if room and room.finalised_at:
        for arrival in arrivals:
            arrival.reject(rooms.frozen())
        return
    arrivals = _without_erased(arrivals)
    if not (room or arrivals):  # A new room accepts the first of any others.
        return
    room = room or Room.objects.create(key=key)
    for each in hosting:
        hosts.follow(each.actor, room, each.host)
    sent = [arrival.event for arrival in arrivals]
    spelled = zip(sent, ids.as_stored([event.user for event in sent]), strict=True)
    batch = [e if user == e.user else e._replace(user=user) for e, user in spelled]
    ledger, changed = Ledger(room, (e.user for e in batch), (e.gift for e in batch)), False
    for event, arrival in zip(batch, arrivals, strict=True):
        try:
            if ledger.take(event):
                arrival.receipt.accepted += 1
                changed = True
            else:
                arrival.receipt.duplicates += 1
        except Refusal as refusal:
            arrival.reject(refusal)
    if changed:
        room.last_event_at = timezone.now()
        ledger.save()


def _without_erased(arrivals: list[_Arrival]) -> list[_Arrival]:
    """Rejects those whose user was erased while they waited."""
    moments = {arrival.began for arrival in arrivals}
    if not tombstones.erasures_since(min(moments, default=None)):
        return arrivals
    positions = ids.find_or_former([arrival.event.user for arrival in arrivals])
    numbers = Bitmap.of(positions[positions != ids.UNKNOWN]).chunks
    erased = {began: tombstones.erased_since(began, numbers).holds(positions) for began in moments}
    kept = []
    for at, arrival in enumerate(arrivals):
        if erased[arrival.began][at]:
            arrival.reject(_("Its user was erased while it waited."))
        else:
            kept.append(arrival)
    return kept
