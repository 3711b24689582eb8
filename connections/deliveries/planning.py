"""Whom a run of a delivery sends, and why it leaves out each of the others."""

from dataclasses import dataclass, field, replace

from django.utils.translation import gettext as _

from connections.deliveries import lots
from connections.deliveries.ledger import Part
from connections.models import Delivery, Send
from core.database import reading
from core.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import suppression, targets
from tags.models import BEING_ERASED, Channel, Segment
from tags.models.catalogue import SENT
from tags.query import tree
from tags.query.functions.measures import Times
from tags.query.program import ALL_USERS, Source
from tags.segments import audiences
from tags.store import chunks, own_events, twins
from tags.store.catalogue import parse


@dataclass(frozen=True)
class Plan:
    """Each of the `matched` is in just one of the four after it."""

    matched: Bitmap
    suppressed: Bitmap
    capped: Bitmap
    held_out: Bitmap
    sent: Bitmap
    left: Bitmap = field(default_factory=Bitmap)  # To be told of.
    forgotten: Bitmap = field(default_factory=Bitmap)  # They have left, and may enter again.
    there_before: Bitmap = field(default_factory=Bitmap)  # Not sent, for want of `backfill`.

    @property
    def counts(self) -> dict[str, int]:
        names = ("matched", "suppressed", "capped", "held_out", "sent", "left")
        return {name: len(getattr(self, name)) for name in names}

    def under_cap(self, delivery: Delivery) -> "Plan":
        """The holdout is capped too, so that it is like those who are sent."""
        capped = over_cap(delivery, self.sent | self.held_out)
        return replace(
            self, capped=capped, held_out=self.held_out - capped, sent=self.sent - capped
        )


def plan(delivery: Delivery, among: Bitmap | None = None) -> Plan:
    """Before the cap, which only a write can settle."""
    with reading():
        members, known = _members(delivery, among), Part.KNOWN.users(delivery, among)
        barred = suppressed_among(delivery, members)
    matched, before, gone = members - known, Bitmap(), known - members
    if delivery.send != Send.ALL and not (delivery.started or delivery.backfill):
        # No mirror has the suppressed, so it is never told that they have left.
        matched, before = Bitmap(), matched - barred if delivery.send == Send.CHANGES else matched
    free = matched - barred
    held_out = lots.held_out(delivery, free)
    found = Plan(
        matched, matched & barred, Bitmap(), held_out, free - held_out, there_before=before
    )
    if delivery.send == Send.CHANGES:
        return replace(found, left=gone | known & barred)
    return replace(found, forgotten=gone)


def _members(delivery: Delivery, among: Bitmap | None) -> Bitmap:
    if delivery.tag is None:
        return audiences.members(
            parse(Segment.objects.get(pk=delivery.segment_id or 0).query), among
        )
    if not targets.current(delivery.tag).suppress:
        cause = _("%s no longer suppresses, so it is no block list.")
        raise Refusal(cause % quoted(delivery.tag.name))
    # A retired user has opted out all the same.
    own = chunks.bitmap(Source(delivery.tag.pk))
    users = own | chunks.bitmap(Source(twins.SUPPRESSED, delivery.tag.pk))
    return users if among is None else users & among


def suppressed_among(delivery: Delivery, users: Bitmap) -> Bitmap:
    """Those who must not go now. Someone who has retired or is being erased is among them."""
    with reading():
        if delivery.tag_id:
            return being_erased(users)
        retired = users - chunks.bitmap(ALL_USERS, users.chunks)
        return retired | users & suppression.everyone(users.chunks, delivery.channel_key)


def being_erased(users: Bitmap) -> Bitmap:
    return users & chunks.bitmap(Source(BEING_ERASED), users.chunks)


def over_cap(delivery: Delivery, users: Bitmap) -> Bitmap:
    """What other deliveries still owe a user counts as sent, so no delay lets them pass the cap."""
    with reading():
        channel = Channel.objects.filter(pk=delivery.channel_id or 0).exclude(cap=None).first()
        if not (channel and delivery.sends_messages and users):
            return Bitmap()
        owing = Delivery.objects.filter(channel=channel, runs__owes=True).exclude(pk=delivery.pk)
        owed_by = [users]  # Those who are owed by at least 0, 1, 2… of them.
        for other in (each for each in owing if each.sends_messages):
            owed = Part.OWED.users(other, users)
            pairs = zip(owed_by, [*owed_by[1:], Bitmap()], strict=True)
            owed_by = [users, *(more | fewer & owed for fewer, more in pairs)]
        found = Bitmap()
        for count, some in enumerate(owed_by):
            found |= _sent_at_least(channel, (channel.cap or 0) - count, some)
        return found


def _sent_at_least(channel: Channel, times: int, users: Bitmap) -> Bitmap:
    if times <= 0 or not users:
        return users
    query = Times(
        SENT,
        tree.LastDays(channel.days),
        tree.Test(tree.Comparison.AT_LEAST, (str(times),)),
        filter=tree.HasValue(own_events.CHANNEL, (channel.name,)),
    )
    return audiences.members(query, users)
