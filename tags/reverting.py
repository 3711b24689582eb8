"""Undoing the changes that wrote no users: deleting, renaming, describing and saving."""

from collections.abc import Callable
from typing import Any

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, quoted
from tags import segments, targets
from tags.models import Change, Segment, Target
from tags.query.names import name_key


def _revive(actor: Actor, change: Change) -> None:
    target = Target.objects.get(pk=change.details["target"])
    if Target.objects.filter(kind=target.kind, key=name_key(target.name)).exists():
        raise Conflict(
            _("The name %s has been taken since. Rename that one.") % quoted(target.name)
        )
    target.key, target.deleted_at, target.converted = name_key(target.name), None, False
    target.save()


def _rename_back(actor: Actor, change: Change) -> None:
    target = _unchanged(Target, change, change.details["target"], name=change.details["to"])
    targets.describe(actor, target, change.details["name"], target.group, target.description)


def _describe_back(actor: Actor, change: Change) -> None:
    target = _unchanged(Target, change, change.details["target"], **change.details["now"])
    targets.describe(actor, target, target.name, **change.details["was"])


def _save_back(actor: Actor, change: Change) -> None:
    details = change.details
    segment = _unchanged(Segment, change, details["segment"], query=details["query"])
    if was := details["was"]:
        segments.save(actor, was["name"], was["query"], was["description"], segment.pk)
    else:
        segments.delete(actor, segment)


def _save_again(actor: Actor, change: Change) -> None:
    segments.save(actor, *(change.details[field] for field in ("name", "query", "description")))


def _unchanged(model: type[Target | Segment], change: Change, pk: int, **fields: str) -> Any:
    if found := model.objects.filter(pk=pk, key__isnull=False, **fields).first():
        return found
    raise Conflict(
        _("%s has been changed or deleted since. Edit it on its page.")
        % quoted(change.details["name"])
    )


BY_ACTION: dict[str, Callable[[Actor, Change], None]] = {
    "tag_deleted": _revive,
    "attribute_deleted": _revive,
    "event_deleted": _revive,
    "snapshot_deleted": _revive,
    "renamed": _rename_back,
    "described": _describe_back,
    "segment_saved": _save_back,
    "segment_deleted": _save_again,
}
