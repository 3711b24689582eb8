"""Receiving a room's events, which come late, twice and in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from config.database import batches
from config.errors import Refusal, TooLarge
from leaderboard import events, rooms, times
from leaderboard.events import Event
from leaderboard.ledger import Ledger
from leaderboard.models import Room
from tags.models import Installation
from tags.store import ids
from tags.store.lock import writing

MAX_EVENTS = 100_000
_PER_TRANSACTION = 5000  # Other writers get their turn in between.


@dataclass
class Receipt:
    accepted: int = 0
    duplicates: int = 0
    rejected: dict[int, str] = field(default_factory=dict)  # Why, by place in the batch.


def receive(key: str, batch: Sequence[Any]) -> Receipt:
    """Judge each event alone. Those accepted are on disk when this returns."""
    key = rooms.clean_key(key)
    if len(batch) > MAX_EVENTS:
        raise TooLarge(_("A batch may have %s events. Send it in parts.") % f"{MAX_EVENTS:,}")
    receipt, zone, now = Receipt(), Installation.get().zone, times.now()
    readable = []
    for index, raw in enumerate(batch):
        try:
            readable.append((index, events.read(raw, zone, now)))
        except Refusal as refusal:
            receipt.rejected[index] = str(refusal)
    for some in list(batches(readable, _PER_TRANSACTION)) or [[]]:
        with writing():
            _enter(Room.objects.get_or_create(key=key)[0], dict(some), receipt)
    return receipt


def _enter(room: Room, batch: dict[int, Event], receipt: Receipt) -> None:
    if room.finalised_at:
        receipt.rejected |= dict.fromkeys(batch, str(rooms.frozen()))
        return
    users = [event.user for event in batch.values()]
    spelled = dict(zip(users, ids.as_stored(users), strict=True))
    batch = {
        at: e if spelled[e.user] == e.user else e._replace(user=spelled[e.user])
        for at, e in batch.items()
    }
    ledger = Ledger(room, (e.user for e in batch.values()), (e.gift for e in batch.values()))
    before = receipt.accepted
    for index, event in batch.items():
        try:
            if ledger.take(event):
                receipt.accepted += 1
            else:
                receipt.duplicates += 1
        except Refusal as refusal:
            receipt.rejected[index] = str(refusal)
    if receipt.accepted > before:
        room.last_event_at = timezone.now()
        ledger.save()
