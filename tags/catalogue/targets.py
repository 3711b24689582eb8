"""Finding, describing, renaming and deleting tags, attributes, events and snapshots."""

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core.database import execute, write_if_possible
from core.errors import Conflict, NotFound, quoted
from core.stored_data import StoredData
from tags import changes
from tags.models import Channel, Choice, Chunk, Draw, KeyPlace, Kind, Property, Target, Trace
from tags.models.catalogue import UNUSED_OWN, renaming
from tags.query.names import name_key
from tags.query.program import Source
from tags.segments import locks, saved
from tags.store import (
    blobs,
    compaction,
    folding,
    growth,
    names,
    occurrence_keys,
    own_events,
    system_bitmaps,
    tombstones,
    twins,
    unknown_values,
)
from tags.store.effects import Outcome
from tags.store.lock import writing
from tags.store.upkeep import oldest_undoable


def named(kind: str, name: str) -> Target:
    if target := Target.objects.filter(kind=kind, key=name_key(names.clean_name(name))).first():
        return target
    raise NotFound(names.unknown(kind, name))


def tags_and_attributes() -> QuerySet[Target]:
    return Target.objects.filter(kind__in=[Kind.TAG, Kind.ATTRIBUTE]).exclude(key=None)


def named_of_any_kind(name: str) -> Target:
    """Where a tag and an attribute share the name, the attribute."""
    alike = tags_and_attributes().filter(key=name_key(names.clean_name(name)))
    if found := alike.order_by("kind").first():
        return found
    raise NotFound(" ".join(names.unknown(kind, name) for kind in (Kind.TAG, Kind.ATTRIBUTE)))


def describe(actor: Actor, target: Target, name: str, group: str, description: str) -> None:
    name = names.clean_name(name)
    with writing():
        target = current(target)
        if Target.objects.filter(kind=target.kind, key=name_key(name)).exclude(pk=target.pk):
            raise Conflict(_("The name %s is taken. Choose another.") % quoted(name), field="name")
        if target.suppress and name_key(name) != target.key:
            actor.require(Right.ADMIN)  # Opt-outs sent under the old name would suppress nobody.
        if name != target.name:
            if target.kind == Kind.EVENT:
                names.refuse_own_event(target.name)
            locks.guard_users_of(actor, target)
            saved.follow_rename(target, name)
            renaming.send(Target, target=target, name=name)
            changes.record(actor, "renamed", name=target.name, to=name, target=target.pk)
        # A group keeps its first spelling, which only its sole member can change.
        group = group.strip() and (find_group(group, target.pk) or names.clean_name(group))
        if name_key(group) != name_key(target.group):
            locks.guard_groups(actor, target, [target.group, group])
        was = {"group": target.group, "description": target.description}
        if (now := {"group": group, "description": description}) != was:
            changes.record(actor, "described", name=name, target=target.pk, was=was, now=now)
        target.name, target.key = name, name_key(name)
        target.group, target.description = group, description
        target.save()
        saved.check_users_of(target)


def with_present_size(target: Target) -> Target:
    """An event's size leaves out its tail."""
    if target.kind == Kind.EVENT:
        with write_if_possible():
            folding.fold([target.pk])
    return current(target)


def delete(actor: Actor, target: Target) -> Outcome:
    with writing():
        target = with_present_size(target)
        if target.kind == Kind.EVENT:
            names.refuse_own_event(target.name)
        lifted = changes.guard_suppression(actor, [target.pk])
        saved.refuse_if_used(target)
        locks.guard_groups(actor, target, [target.group])
        # Its chunks stay for as long as the change record does, so that this can be undone.
        details = {"name": target.name, "target": target.pk, **lifted}
        change = changes.record(actor, f"{target.kind}_deleted", target.size, **details)
        Target.objects.filter(pk=target.pk).update(key=None, deleted_at=change.at)
        if target.suppress:
            audit.record(actor, "suppressing_tag_deleted", name=target.name, users=change.users)
    return Outcome(change.pk)


def groups(besides: int = 0) -> list[str]:
    """Without the group whose only member is the target `besides`."""
    grouped = Target.objects.exclude(key=None).exclude(group="").exclude(pk=besides)
    return sorted(grouped.values_list("group", flat=True).distinct(), key=name_key)


def find_group(name: str, besides: int = 0) -> str | None:
    """As it is spelled in the catalogue."""
    return next((group for group in groups(besides) if name_key(group) == name_key(name)), None)


def current(target: Target) -> Target:
    if found := Target.objects.filter(pk=target.pk).exclude(key=None).first():
        return found
    raise NotFound(_("%s has been deleted.") % quoted(target.name))


def unused_choices() -> QuerySet[Choice]:
    """The values that no user has, no segment names, and no undo could give back."""
    place = {"target": OuterRef("attribute"), "part": OuterRef("pk")}
    used = Exists(Trace.objects.filter(**place)) | Exists(Chunk.objects.filter(**place))
    return Choice.objects.filter(~used).exclude(pk__in=unknown_values.named_by_segments())


class Catalogue(StoredData):
    backed_up = (Target, Channel, Choice, Draw, Property, KeyPlace)

    def in_use(self) -> bool:
        return Target.objects.exclude(key=None).exclude(UNUSED_OWN).exists()

    def expire(self) -> None:
        deleted = Target.objects.filter(deleted_at__lt=oldest_undoable())
        for target, space in deleted.values_list("pk", "key_space"):
            if space is not None:
                occurrence_keys.expire(space)
            with writing():
                Target.objects.filter(pk=target).delete()
                system_bitmaps.drop(Source(twins.SUPPRESSED, target))
                sql = "DELETE FROM tags_chunk WHERE target = %s RETURNING digest"
                blobs.sweep(digest for (digest,) in execute(sql, [target]))
        if Choice.objects.filter(growth.FORMER_CHOICES).exists():
            with writing():
                unused_choices().filter(growth.FORMER_CHOICES).delete()

    def empty(self) -> None:
        Target.objects.all().delete()
        execute("DELETE FROM tags_keyplace")
        own_events.ensure()

    def clean_up(self) -> None:
        """Delete values that only erased users had, since one may be their address."""
        if tombstones.any_recent():
            with writing():
                if unused_choices().delete()[0]:
                    compaction.note()
