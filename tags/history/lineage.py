"""Who has lately written a tag, an attribute or an event."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from accounts.roles import Via
from tags.models import Change, Kind, Target, Trace
from tags.query.names import name_key

_SHOWN = 5
_CHANGES_READ = 5000  # The latest.


class Writer(NamedTuple):
    actor: str
    how: str
    latest: datetime


def writers(target: Target) -> list[Writer]:
    """The latest first. A source is left out, since it names what it writes itself."""
    traced = Trace.objects.filter(target=target.pk, part__lt=0).order_by("-change")
    numbers = set(traced.values_list("change", flat=True)[:_CHANGES_READ])
    wrote = Q(pk__in=numbers)
    if target.kind == Kind.EVENT:  # What the API sends has no record.
        latest = Change.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
        wrote |= Q(action="events_sent", pk__gt=latest - _CHANGES_READ)
    found: dict[tuple[str, str], Writer] = {}
    rows = Change.objects.filter(wrote).exclude(via=Via.RUN).order_by("-pk")
    for pk, actor, via, at, name in rows.values_list("pk", "actor", "via", "at", "details__name"):
        if pk in numbers or name_key(str(name)) == target.key:
            found.setdefault((actor, via), Writer(actor, str(Via(via).label), at))
    return list(found.values())[:_SHOWN]
