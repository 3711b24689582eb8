"""What a delivery would do now, and what it has done about one user."""

import io
import json
from typing import NamedTuple

from django.db.models import TextChoices
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from connections.deliveries import holds, lots, payloads, planning, saved
from connections.deliveries.ledger import Part
from connections.deliveries.payloads import Batch
from connections.models import Delivery
from core.database import reading
from tags.bitmaps.bitmap import Bitmap
from tags.query.program import Source
from tags.store import chunks, ids, twins
from tags.store.catalogue import binding

_SAMPLE = 5


class Preview(NamedTuple):
    counts: dict[str, int]
    there_before: int
    hold: str
    warning: str
    sample: str  # The message or the file for its first users.


def preview(delivery: Delivery) -> Preview:
    """Those whom it still owes are among the sent."""
    plan = planning.plan(delivery).under_cap(delivery)
    shown = plan.sent or plan.left or plan.there_before
    first = Bitmap({number: shown.chunk(number) for number in sorted(shown.chunks)[:1]})
    some = Bitmap.of(first.positions()[:_SAMPLE])
    barred = planning.suppressed_among(delivery, some)
    users = some - (barred - plan.left)
    batch, sample = Batch(users, users & plan.left, users & barred), ""
    if not (format := saved.format_of(delivery)):
        message = payloads.message(delivery, batch, timezone.now())
        sample = json.dumps(message, ensure_ascii=False, indent=2)
    elif format.is_text:
        payloads.write(out := io.BytesIO(), delivery, batch)
        sample = out.getvalue().decode()
    hold, warning = holds.reason(delivery, plan), holds.warning(delivery, plan)
    return Preview(plan.counts, len(plan.there_before), hold, warning, sample)


class Fate(TextChoices):
    ABSENT = "not_matched", _("Not in it")
    KNOWN = "already_sent", _("Already sent, held out, or in it before it began")
    THERE_BEFORE = "there_before", _("In it before it began")
    SUPPRESSED = "suppressed", _("Suppressed")
    CAPPED = "capped", _("Over the channel's cap")
    HELD_OUT = "held_out", _("Held out")
    SENT = "sent", _("Sent")
    LEFT = "left", _("Sent as having left")
    OWED = "owed", _("Owed, and not yet acknowledged")


class Reasons(NamedTuple):
    last_run: Fate | None  # None if that did not concern them.
    next_run: Fate
    variant: str | None
    suppressed_by: list[str]


def why(delivery: Delivery, user_id: str) -> Reasons:
    with reading():
        user = ids.found([user_id])
        plan = planning.plan(delivery, user).under_cap(delivery)
        parts = {
            Part.OWED: Fate.OWED,
            Part.OWED_LEFT: Fate.OWED,
            Part.SENT: Fate.SENT,
            Part.SUPPRESSED: Fate.SUPPRESSED,
            Part.CAPPED: Fate.CAPPED,
            Part.HELD_OUT: Fate.HELD_OUT,
        }
        last = next((fate for part, fate in parts.items() if part.users(delivery, user)), None)
        coming = {
            Fate.SENT: plan.sent,
            Fate.LEFT: plan.left,
            Fate.SUPPRESSED: plan.suppressed,
            Fate.CAPPED: plan.capped,
            Fate.HELD_OUT: plan.held_out,
            Fate.THERE_BEFORE: plan.there_before,
            Fate.KNOWN: Part.KNOWN.users(delivery, user) - plan.forgotten,
        }
        tags = [
            tag.name
            for tag in (() if delivery.tag_id else binding(delivery.channel_key))
            for sources in [(Source(tag.pk), Source(twins.SUPPRESSED, tag.pk))]
            if any(user & chunks.bitmap(source, user.chunks) for source in sources)
        ]
        has_variant = delivery.variants and user and not lots.held_out(delivery, user)
        variants = lots.variants(delivery, lots.ids_of(user.positions())) if has_variant else None
    following = next((fate for fate, users in coming.items() if users), Fate.ABSENT)
    return Reasons(last, following, variants[0].as_py() if variants else None, tags)
