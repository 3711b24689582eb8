"""What an undo does to the catalogue, as after deleting, renaming, converting or saving."""

from collections.abc import Callable
from typing import Any

from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.roles import Actor
from config.errors import Conflict, quoted
from tags import converting, segments, targets
from tags.models import Change, Definition, Segment, Snapshot, Target
from tags.query.names import name_key


def _revive(actor: Actor, change: Change) -> None:
    target = Target.objects.get(pk=change.details["target"])
    if Target.objects.filter(kind=target.kind, key=name_key(target.name)).exists():
        raise _taken(target.name)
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


def _save_back(actor: Actor, change: Change) -> None:
    details = change.details
    segment = _unchanged(Segment, change, details["segment"], query=_query(change, details))
    if was := details["was"]:
        segments.save(actor, was["name"], _query(change, was), was["description"], segment.pk)
    else:
        segments.delete(actor, segment)


def _save_again(actor: Actor, change: Change) -> None:
    name, pk = change.details["name"], change.details["segment"]
    if Segment.objects.filter(key=name_key(name)).exists():
        raise _taken(name)
    Segment.with_deleted.filter(pk=pk).update(key=name_key(name), deleted_at=None)
    segments.save(actor, name, _query(change, change.details), pk=pk)


def _unused(actor: Actor, change: Change) -> None:
    """An emptied snapshot would quietly change what its segments mean."""
    for snapshot in Snapshot.objects.filter(created_in=change.pk):
        segments.refuse_if_used(snapshot)


def _query(change: Change, saved: dict[str, Any]) -> str:
    """Under today's names."""
    if definition := Definition.objects.filter(pk=saved["definition"]).first():
        if definition.lost:
            raise Conflict(definition.lost)
        return definition.query
    raise _changed_since(change)


def _taken(name: str) -> Conflict:
    return Conflict(_("The name %s has been taken since. Rename that one.") % quoted(name))


def _unchanged(model: type[Target | Segment], change: Change, pk: int, **fields: str) -> Any:
    if found := model.objects.filter(pk=pk, key__isnull=False, **fields).first():
        return found
    raise _changed_since(change)


def _changed_since(change: Change) -> Conflict:
    return Conflict(
        _("%s has been changed or deleted since. Edit it on its page.")
        % quoted(change.details["name"])
    )


BY_ACTION: dict[str, Callable[[Actor, Change], None]] = {
    "tag_deleted": _revive,
    "attribute_deleted": _revive,
    "event_deleted": _revive,
    "snapshot_deleted": _revive,
    "snapshot_taken": _unused,
    "renamed": _rename_back,
    "described": _describe_back,
    "converted": converting.revert,
    "segment_saved": _save_back,
    "segment_deleted": _save_again,
}
