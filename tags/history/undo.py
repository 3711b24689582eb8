"""Taking a change back, and keeping all later ones."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core import stored_data
from core.database import batches, reading, write_if_possible
from core.errors import Conflict, NotFound, quoted
from jobs.running import Attempt
from tags import changes
from tags.attribute_types import TEXT
from tags.catalogue import conversions, privacy, targets, totals
from tags.events import property_admin
from tags.history.earlier_values import Reversal
from tags.models import (
    Change,
    Chunk,
    ColumnTag,
    Definition,
    Installation,
    Property,
    Segment,
    Snapshot,
    Target,
    Trace,
)
from tags.query.names import name_key
from tags.segments import locks, ownership, saved
from tags.store import blobs, folding, growth, properties, tombstones
from tags.store.effects import Effect, Outcome, tally
from tags.store.lock import writing
from tags.store.merging import MergedChunk, Merger
from tags.store.upkeep import oldest_undoable
from tags.store.writer import staging


def _revive(actor: Actor, change: Change) -> None:
    target = Target.objects.get(pk=change.details["target"])
    if Target.objects.filter(kind=target.kind, key=name_key(target.name)).exists():
        raise _taken(target.name)
    locks.guard_groups(actor, target, [target.group])
    target.key, target.deleted_at, target.converted = name_key(target.name), None, False
    target.save()
    if target.suppress:
        audit.record(actor, "tag_suppressed", name=target.name, users=target.size)


def _rename_back(actor: Actor, change: Change) -> None:
    target = _unchanged(Target, change, change.details["target"], name=change.details["to"])
    targets.describe(actor, target, change.details["name"], target.group, target.description)


def _describe_back(actor: Actor, change: Change) -> None:
    target = _unchanged(Target, change, change.details["target"], **change.details["now"])
    targets.describe(actor, target, target.name, **change.details["was"])


def _mark_back(actor: Actor, change: Change) -> None:
    opened = change.action == "made_public"
    privacy.mark(actor, _unchanged(Target, change, change.details["target"], public=opened), opened)


def _mark_property_back(actor: Actor, change: Change) -> None:
    opened, living = change.action == "property_shown", Property.objects.filter(deleted=False)
    if not (found := living.filter(pk=change.details["property"], public=opened).first()):
        raise _changed_since(change)
    property_admin.mark(actor, found, opened)


def _save_back(actor: Actor, change: Change) -> None:
    details = change.details
    segment = _unchanged(Segment, change, details["segment"], query=_query(change, details))
    if was := details["was"]:
        saved.save(actor, was["name"], _query(change, was), was["description"], segment.pk)
    else:
        saved.delete(actor, segment)


def _save_again(actor: Actor, change: Change) -> None:
    name, pk = change.details["name"], change.details["segment"]
    if Segment.objects.filter(key=name_key(name)).exists():
        raise _taken(name)
    Segment.with_deleted.filter(pk=pk).update(key=name_key(name), deleted_at=None)
    saved.save(actor, name, _query(change, change.details), pk=pk)


def _unused(actor: Actor, change: Change) -> None:
    """An emptied snapshot would quietly change what its segments mean."""
    for snapshot in Snapshot.objects.filter(created_in=change.pk):
        saved.refuse_if_used(snapshot)


def _query(change: Change, details: dict[str, Any]) -> str:
    """Under today's names."""
    if definition := Definition.objects.filter(pk=details["definition"]).first():
        if definition.lost:
            raise Conflict(definition.lost)
        return definition.query
    raise _changed_since(change)


def _taken(name: str) -> Conflict:
    return Conflict(_("The name %s has been taken since. Rename that one.") % quoted(name))


def _unchanged(model: type[Target | Segment], change: Change, pk: int, **fields: Any) -> Any:
    if found := model.objects.filter(pk=pk, key__isnull=False, **fields).first():
        return found
    raise _changed_since(change)


def _changed_since(change: Change) -> Conflict:
    return Conflict(
        _("%s has been changed or deleted since. Edit it on its page.")
        % quoted(change.details["name"])
    )


_REVERT: dict[str, Callable[[Actor, Change], None]] = {
    "tag_deleted": _revive,
    "attribute_deleted": _revive,
    "event_deleted": _revive,
    "snapshot_deleted": _revive,
    "snapshot_taken": _unused,
    "renamed": _rename_back,
    "described": _describe_back,
    "made_public": _mark_back,
    "made_private": _mark_back,
    "property_hidden": _mark_property_back,
    "property_shown": _mark_property_back,
    "converted": conversions.revert,
    "segment_saved": _save_back,
    "segment_deleted": _save_again,
    **dict.fromkeys(ownership.ACTIONS, ownership.revert),
}


def _revert_of(change: Change) -> Callable[[Actor, Change], None] | None:
    tables = (_REVERT, *(kind.reverts for kind in stored_data.kinds()))
    return next((table[change.action] for table in tables if change.action in table), None)


_JOB_FROM_TRACES = 800
_STAGE_FROM_TRACES = 150  # A smaller undo holds the write lock for about a tenth of a second.
_TEXTS_PER_TRACE = 512  # They take about as long to undo.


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
        "property_deleted": _("A property’s values are deleted for good."),
        "erased": _("An erasure cannot be undone."),
        "suppressed_again": _("Take them out of the tag on its page."),
        "undone": _("An undo cannot be undone. Make the change again."),
        "demo": _("To remove the demo data, choose “Start empty”."),
    }
    if change.action in reasons:
        return reasons[change.action]
    if "expired" in change.details:
        return _("It corrected occurrences that have expired since.")
    if "added" not in change.details and not _revert_of(change):
        return _("This changed no tag or value. Take it back on the page where it was made.")
    if change.at < oldest_undoable():
        return _too_old()
    return None


def is_large(change: Change, traces: int = _JOB_FROM_TRACES) -> bool:
    """Taking back new texts is much work, though their record is only of who was written."""
    record = Trace.objects.filter(change=change)
    texts = Target.objects.filter(holds=TEXT.name, pk__in=record.values("target")).count()
    blocks = texts * (change.users or 0) // _TEXTS_PER_TRACE
    return blocks > traces or record[traces - blocks :].exists()


def preview(number: int) -> Outcome:
    """`new_users` return from retirement, and `retired` are users no longer."""
    with write_if_possible():
        folding.fold()
    with reading():
        change = _undoable(number)
        return _tally(change, Merger().run(Reversal(change.pk).writes()))


def undo(actor: Actor, number: int, attempt: Attempt | None = None) -> Outcome:
    actor.require(Right.EDIT)
    folding.fold()
    with staging(is_large(_undoable(number), _STAGE_FROM_TRACES)) as writer:
        reversal = Reversal(number, writer.store)
        if writer.hold is not None:
            with suppress(blobs.DamagedChunk):  # Another writer was quicker. It is redone below.
                writer.stage(reversal.writes())
        with writing():
            change = _undoable(number)
            folding.fold()  # Whom applications have sent stay, and so do their days.
            merged = writer.merge(reversal.writes())
            outcome = _tally(change, merged)
            lifted = changes.guard_suppression(actor, {c.write.target for c in merged if c.lost})
            writer.commit(merged, then=reversal.commit)
            tombstones.undo_returns(change.pk)
            if revert := _revert_of(change):
                revert(actor, change)
            for outgrown in change.details.get("outgrown", ()):
                growth.take_back(change.pk, outgrown, may_reveal=actor.can(Right.ADMIN))
            if outcome.retired:  # They may be left in a snapshot, or a tag given to an audience.
                Installation.objects.update(has_retired=True)
            _forget_names(change, {chunk.write.target for chunk in merged})
            details: dict[str, Any] = {"number": number, **outcome.totals, **lifted}
            outcome.change = changes.record(actor, "undone", **details).pk
            changes.audit_suppression(actor, outcome)
            change.details["undone"] = {"by": actor.name, "change": outcome.change}
            change.save()
            if attempt:
                attempt.finish({})
    return outcome


def undo_as_job(attempt: Attempt, actor: dict[str, Any], number: int) -> None:
    undo(Actor(**actor), number, attempt)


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


def _tally(change: Change, merged: Iterable[MergedChunk]) -> Outcome:
    # Undoing a conversion empties its result, but every user gets their former value back.
    counted = [] if change.action == "converted" else list(merged)
    living = Target.objects.exclude(key=None).in_bulk({chunk.write.target for chunk in counted})
    effects = {pk: Effect(target.kind, target.name, False) for pk, target in living.items()}
    return tally(counted, effects)


def _forget_names(change: Change, written: set[int]) -> None:
    """Remove the tags, attributes, events and choices that only this change brought."""
    ColumnTag.objects.filter(created_in=change.pk).delete()
    properties.forget_created_in(change.pk, saved.using)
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
