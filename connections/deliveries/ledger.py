"""Whom a delivery has sent and whom it owes, in bitmaps, which erasure and backups cover."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum
from functools import partial
from typing import Any

from django.utils import timezone

from connections.models import Delivery, Run, Send
from core.database import reading
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.models.catalogue import SENT
from tags.query.program import Source
from tags.store import chunks, own_events, system_bitmaps
from tags.store.lock import writing


class Part(IntEnum):
    """Each is a target of Bitsift's own, whose parts are the deliveries."""

    # Those in the segment who have been sent or held out, or were there before it began.
    KNOWN = system_bitmaps.OF_DELIVERIES.start
    OWED = KNOWN + 1
    OWED_LEFT = KNOWN + 2  # Those whose leaving is to be told.
    BATCH = KNOWN + 3  # Those of the owed who are on their way.
    # What became of the others in the last run:
    SUPPRESSED = KNOWN + 4
    CAPPED = KNOWN + 5
    HELD_OUT = KNOWN + 6
    SENT = KNOWN + 7

    def of(self, delivery: Delivery) -> Source:
        return Source(int(self), delivery.pk)

    def users(self, delivery: Delivery, among: Bitmap | None = None) -> Bitmap:
        with reading():
            found = chunks.bitmap(self.of(delivery), None if among is None else among.chunks)
        return found if among is None else found & among

    def add(self, delivery: Delivery, users: Bitmap) -> None:
        system_bitmaps.add(self.of(delivery), users)

    def remove(self, delivery: Delivery, users: Bitmap) -> None:
        system_bitmaps.remove(self.of(delivery), users)

    def put(self, delivery: Delivery, users: Bitmap) -> None:
        system_bitmaps.drop(self.of(delivery))
        self.add(delivery, users)


def forget(delivery: Delivery) -> None:
    for part in Part:
        system_bitmaps.drop(part.of(delivery))


def first_owed(delivery: Delivery, most: int) -> Bitmap:
    """Leavers, or once there are none, the others."""
    for part in (Part.OWED_LEFT, Part.OWED):
        found = Bitmap()
        for _source, number in sorted(chunks.refs_of([part.of(delivery)])):
            bits = chunks.bitmap(part.of(delivery), [number]).chunk(number)
            found |= Bitmap.of(positions_of(number, bits)[: most - len(found)])
            if len(found) == most:
                break
        if found:
            return found
    return Bitmap()


@contextmanager
def recording(delivery: Delivery, event: str, users: Bitmap, at: datetime) -> Iterator[None]:
    """A write in which these users also get an occurrence, if the delivery sends messages."""
    from tags.events import sendings  # Late, since it loads pyarrow.

    users = users if delivery.sends_messages else Bitmap()
    properties = partial(_properties, delivery, event)
    with sendings.recording(sendings.Sending(event, users, at, properties)):
        yield


def _properties(delivery: Delivery, event: str, positions: Integers) -> Mapping[str, Any]:
    import pyarrow as pa  # Likewise.

    from connections.deliveries import lots

    found = {own_events.DELIVERY: pa.repeat(delivery.name, len(positions))}
    if delivery.channel:
        found[own_events.CHANNEL] = pa.repeat(delivery.channel.name, len(positions))
    if delivery.variants and event == SENT:
        found[own_events.VARIANT] = lots.variants(delivery, lots.ids_of(positions))
    return found


def settle(run: Run, delivery: Delivery, sent: Bitmap, dropped: Bitmap) -> None:
    """These are owed no longer. Call while `recording` those of the sent who have not left."""
    with writing():
        left, entered = (part.users(delivery, sent) for part in (Part.OWED_LEFT, Part.OWED))
        settled, dropped = sent | dropped, Part.OWED.users(delivery, dropped)
        for part in (Part.OWED, Part.OWED_LEFT, Part.BATCH):
            part.remove(delivery, part.users(delivery, settled))
        if delivery.send != Send.ALL:
            Part.KNOWN.add(delivery, entered)
            Part.KNOWN.remove(delivery, left)
        Part.SENT.add(delivery, sent)
        Part.SUPPRESSED.add(delivery, dropped)
        counts = dict(run.counts)
        for name, users in (("sent", entered), ("left", left), ("suppressed", dropped)):
            counts[name] += len(users)
        counts["owed"] -= len(entered) + len(dropped)
        run.set(counts=counts)


def perhaps_sent(run: Run, delivery: Delivery) -> Bitmap:
    """Those of the batch who must count as sent even if it is never acknowledged.

    Telling a list that a stranger has left does no harm, so for changes any attempt counts.
    """
    tried = run.in_doubt or (run.failures and delivery.send == Send.CHANGES)
    return Part.OWED.users(delivery, Part.BATCH.users(delivery)) if tried else Bitmap()


def give_up(run: Run) -> None:
    delivery = run.delivery
    assert delivery
    with recording(delivery, SENT, doubtful := perhaps_sent(run, delivery), timezone.now()):
        settle(run, delivery, doubtful, Bitmap())
        for part in (Part.OWED, Part.OWED_LEFT, Part.BATCH):
            system_bitmaps.drop(part.of(delivery))
        run.set(owes=False, counts=run.counts | {"owed": 0, "cancelled": run.counts["owed"]})
