"""Taking a change back, and keeping all later ones."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts.roles import Actor, Right
from config.database import batches, reading
from config.errors import Conflict, NotFound, quoted
from config.jobs.running import Attempt
from tags import reverting, targets, totals
from tags.models import Change, Chunk, Hold, Installation, Segment, Target, Trace
from tags.models.recipes import ColumnTag
from tags.store import blobs, changes, holds, tombstones
from tags.store.changes import Effect, Outcome
from tags.store.lock import writing
from tags.store.merging import MergedChunk, Merger
from tags.store.reversal import Reversal
from tags.store.writer import Writer

_LARGE_FROM_TRACES = 800


def find(number: int) -> Change:
    if 0 < number < 2**63 and (change := Change.objects.filter(pk=number).first()):
        return change
    if 0 < number < 2**63 and Change.objects.filter(pk__gt=number).exists():
        raise Conflict(_too_old())
    raise NotFound(_("There is no change %s. The history lists their numbers.") % number)


def obstacle(change: Change) -> str | None:
    """Why the change cannot be undone, as far as the change alone says."""
    if undone := change.details.get("undone"):
        return _("It is already undone, by %(by)s in change %(change)s.") % undone
    reasons = {
        "events_sent": _("Events sent through the API cannot be undone."),
        "erased": _("An erasure cannot be undone."),
        "suppressed_again": _("Take them out of the tag on its page."),
        "undone": _("An undo cannot be undone. Make the change again."),
        "demo": _("To remove the demo data, choose “Start empty”."),
    }
    if change.action in reasons:
        return reasons[change.action]
    if "added" not in change.details and change.action not in reverting.BY_ACTION:
        return _("This changed no tag or value. Take it back on the page where it was made.")
    if change.at < timezone.now() - timedelta(days=settings.BITSIFT_HISTORY_DAYS):
        return _too_old()
    return None


def is_large(change: Change) -> bool:
    return Trace.objects.filter(change=change)[_LARGE_FROM_TRACES:].exists()


def preview(number: int) -> Outcome:
    """`new_users` return from retirement, and `retired` are users no longer."""
    with reading():
        change = _undoable(number)
        return _tally(Merger().run(Reversal(change.pk).writes()))


def undo(actor: Actor, number: int, then: Callable[[Outcome], None] = lambda o: None) -> Outcome:
    actor.require(Right.EDIT)
    writer = Writer(Hold.objects.create().pk if is_large(_undoable(number)) else None)
    reversal = Reversal(number, writer.store)
    try:
        if writer.hold is not None:
            with suppress(blobs.DamagedChunk):  # Another writer was quicker. It is redone below.
                writer.stage(reversal.writes())
        with writing():
            change = _undoable(number)
            merged = writer.merge(reversal.writes())
            outcome = _tally(merged)
            lifted = changes.guard_suppression(actor, {c.write.target for c in merged if c.lost})
            writer.commit(merged, then=reversal.commit)
            tombstones.undo_returns(change.pk)
            if revert := reverting.BY_ACTION.get(change.action):
                revert(actor, change)
            if outcome.retired:  # They may be left in a snapshot, or a tag given to an audience.
                Installation.objects.update(has_retired=True)
            _forget_names(change, {chunk.write.target for chunk in merged})
            details: dict[str, Any] = {"number": number, **outcome.totals, **lifted}
            outcome.change = changes.record(actor, "undone", **details).pk
            changes.audit_suppression(actor, outcome)
            change.details["undone"] = {"by": actor.name, "change": outcome.change}
            change.save()
            then(outcome)
    finally:
        if writer.hold is not None:
            holds.release(writer.hold)
    return outcome


def undo_as_job(attempt: Attempt, actor: dict[str, Any], number: int) -> None:
    undo(Actor(**actor), number, lambda outcome: attempt.finish({}))


def _undoable(number: int) -> Change:
    change = find(number)
    reason = obstacle(change)
    traces = Trace.objects.filter(change=change)
    if not reason and change.users and "added" in change.details and not traces.exists():
        reason = _too_old()
    written = Target.objects.filter(pk__in=traces.values("target"))
    if not reason and (converted := written.filter(converted=True).first()):
        reason = _("%s has been converted since. Undo that first.") % quoted(converted.name)
    if not reason and (later := totals.built_on(change)):
        reason = _("Change %s has added its totals to these values. Undo that first.") % later
    if reason:
        raise Conflict(_("Change %(number)s: %(why)s") % {"number": number, "why": reason})
    return change


def _tally(merged: Iterable[MergedChunk]) -> Outcome:
    counted = list(merged)
    living = Target.objects.exclude(key=None).in_bulk({chunk.write.target for chunk in counted})
    effects = {pk: Effect(target.kind, target.name, False) for pk, target in living.items()}
    return changes.tally(counted, effects)


def _forget_names(change: Change, written: set[int]) -> None:
    """Remove the tags, attributes, events and choices that only this change brought."""
    ColumnTag.objects.filter(created_in=change.pk).delete()
    traces = Trace.objects.filter(target=OuterRef("pk"))
    stored = Chunk.objects.filter(target=OuterRef("pk"))
    created = Target.objects.filter(created_in=change.pk).exclude(key=None)
    used = Segment.targets.through.objects.filter(target=OuterRef("pk"))
    unused = created.filter(~Exists(traces), ~Exists(stored), ~Exists(used), suppress=False)
    unused.update(key=None, deleted_at=timezone.now())
    created.filter(Exists(traces)).update(created_in=traces.order_by("change").values("change")[:1])
    for some in batches(written, 1000):
        targets.unused_choices().filter(attribute__in=some).delete()


def _too_old() -> str:
    return _("It is older than the change record, which is kept for %s days.") % (
        settings.BITSIFT_HISTORY_DAYS
    )
