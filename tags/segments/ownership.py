"""Giving a segment an owner, locking and archiving it, and finding those to tidy away."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts import staff
from accounts.roles import Actor
from core.errors import Conflict, Refusal, quoted
from tags import changes
from tags.models import Change, Segment
from tags.query.names import name_key
from tags.segments import locks, saved
from tags.store.lock import writing

UNUSED_AFTER = timedelta(days=30)
ACTIONS = {
    "segment_owner": gettext_lazy("Made %(now)s the owner of the segment “%(name)s”"),
    "segment_locked": gettext_lazy("Locked the segment “%(name)s”"),
    "segment_unlocked": gettext_lazy("Unlocked the segment “%(name)s”"),
    "segment_archived": gettext_lazy("Archived the segment “%(name)s”"),
    "segment_unarchived": gettext_lazy("Took the segment “%(name)s” out of the archive"),
}


def change(
    actor: Actor,
    segment: Segment,
    *,
    owner: str | None = None,
    locked: bool | None = None,
    archived: bool | None = None,
) -> Segment:
    """None leaves one as it is. Each that changes is an entry in the history."""
    with writing():
        segment = saved.current(segment.pk)
        if owner is not None:
            same = name_key(owner) == name_key(segment.owner)
            owner = segment.owner if same else _known(owner)
        wanted = {"owner": owner, "locked": locked, "archived": archived}
        new = {f: v for f, v in wanted.items() if v not in (None, getattr(segment, f))}
        if new and not (new == {"locked": False} and locks.is_owner(actor, segment)):
            locks.guard(actor, segment)
        for field, value in new.items():
            details: dict[str, Any] = {"field": field, "was": getattr(segment, field), "now": value}
            action = f"segment_{'' if value else 'un'}{field}"
            changes.record(actor, action, name=segment.name, segment=segment.pk, **details)
            setattr(segment, field, value)
        segment.pinned &= not segment.archived
        segment.save(update_fields=[*new, "pinned"])
    return segment


def revert(actor: Actor, undone: Change) -> None:
    details = undone.details
    as_left = {"pk": details["segment"], details["field"]: details["now"]}
    if not (segment := Segment.objects.filter(**as_left).first()):
        said = _("%s has been changed or deleted since. Edit it on its page.")
        raise Conflict(said % quoted(details["name"]))
    locks.guard(actor, segment)
    Segment.objects.filter(pk=segment.pk).update(**{details["field"]: details["was"]})


def _known(owner: str) -> str:
    for name in staff.editors():
        if name_key(name) == name_key(owner):
            return name
    said = _("No account or token that may edit is named %s. Choose one that is.")
    raise Refusal(said % quoted(owner), field="owner")


def unused() -> QuerySet[Segment]:
    """As far as Bitsift can tell: it keeps no record of what applications ask about."""
    lately = timezone.now() - UNUSED_AFTER
    idle = Segment.current().filter(segments=None, pinned=False, updated_at__lt=lately)
    return idle.filter(**{"deliveries": None}).exclude(exported_at__gte=lately)
