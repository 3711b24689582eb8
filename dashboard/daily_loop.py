"""The overview's four steps of a day: connect, build, deliver, and see the result."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from connections.models import Delivery, Run, Send, Source
from tags.models import Segment


def steps() -> dict[str, Any]:
    done = Run.objects.filter(state=Run.State.DONE).order_by("-ended_at")
    sent = done.exclude(delivery=None).filter(counts__sent__gt=0).select_related("delivery")
    lately = sent.filter(ended_at__gt=timezone.now() - timedelta(days=1))
    messages = sent.exclude(delivery__send=Send.CHANGES).exclude(delivery__segment=None)
    return {
        "sources": Source.objects.count(),
        "loaded": done.exclude(source=None).first(),
        "segments": Segment.current().count(),
        "deliveries": Delivery.objects.count(),
        "sent_lately": sum(counts["sent"] for counts in lately.values_list("counts", flat=True)),
        "sent": messages.filter(delivery__holdout__gt=0).first() or messages.first(),
    }
