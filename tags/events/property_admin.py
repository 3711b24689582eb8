"""What an admin can do with an event's property: hide it, delete it, and accept it again."""

from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core.database import write_if_possible
from core.errors import Conflict, NotFound, listing, quoted
from tags import changes
from tags.bitmaps import rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.catalogue import targets
from tags.models import Property, Target
from tags.query.names import name_key
from tags.segments import saved
from tags.store import compaction, folding, names, properties
from tags.store.lock import writing
from tags.store.stripping import Stripper
from tags.store.writer import staging


def of_event(event: Target) -> QuerySet[Property]:
    """The deleted come last."""
    return event.properties.order_by("deleted", "key")


def named(event: Target, name: str) -> Property:
    """It may be a deleted one."""
    known = {each.key: each for each in of_event(event)}
    if found := known.get(name_key(names.clean_name(name))):
        return found
    raise NotFound(names.unknown_property(event.name, name, known))


class Reach(NamedTuple):
    occurrences: int
    users: int


def reach(property: Property) -> Reach:
    """Those that have a value."""
    column, found, users = rows.column_of(property.key), 0, Bitmap()
    for number, block in folding.folded_blocks(property.event_id):
        if column in block.columns():
            theirs = rows.numbers(block.read([column]).drop_null(), rows.USER)
            found += len(theirs)
            users |= Bitmap({number: Bits.of(theirs)})
    return Reach(found, len(users))


def mark(actor: Actor, property: Property, hidden: bool) -> int | None:
    """Returns the change's number, unless it was so already."""
    actor.require(Right.ADMIN)
    with writing():
        if (property := _current(property)).is_private == hidden:
            return None
        # No undo of an import removes it now, so the next import finds this choice.
        chosen = {"personal": True, "public": not hidden, "created_in": None}
        Property.objects.filter(pk=property.pk).update(**chosen)
        return _record(actor, "property_hidden" if hidden else "property_shown", property)


def delete(actor: Actor, property: Property) -> int:
    """For good, and all or nothing. Later writes of it are left out."""
    actor.require(Right.ADMIN)
    names.refuse_own_event(property.event.name)
    _refuse_if_used(_current(property))
    folding.fold([property.event_id])
    with staging(large=True) as writer:
        stripper = Stripper(property.event_id, property.key, writer.store)
        stripper.stage()
        with writing():
            _refuse_if_used(property := _current(property))
            folding.fold([property.event_id])
            stripper.plan()
            writer.commit([], then=stripper.swap)
            Property.objects.filter(pk=property.pk).update(deleted=True, created_in=None)
            change = _record(actor, "property_deleted", property)
            compaction.note()
    with write_if_possible():
        compaction.note()  # The old bytes have gone only now.
    return change


def accept(actor: Actor, property: Property, holds: str) -> int | None:
    """Let writes fill a deleted property again, with numbers or with texts. Its privacy stays."""
    actor.require(Right.ADMIN)
    with writing():
        property = _current(property, even_deleted=True)
        if not property.deleted and property.holds == holds:
            return None
        if not property.deleted:
            said = _("%s has values of another kind. Delete it first.")
            raise Conflict(said % quoted(property.full_name))
        event = property.event
        properties.refuse_too_many(event.name, properties.known(event.pk), {property.key})
        Property.objects.filter(pk=property.pk).update(deleted=False, holds=holds)
        return _record(actor, "property_accepted", property)


def _current(property: Property, *, even_deleted: bool = False) -> Property:
    targets.current(property.event)
    found = Property.objects.filter(pk=property.pk).first()
    if not found or (found.deleted and not even_deleted):
        raise NotFound(_("%s has been deleted.") % quoted(property.full_name))
    return found


def _refuse_if_used(property: Property) -> None:
    if users := saved.using(property):
        raise Conflict(
            _("%(name)s is used by these segments: %(segments)s. Change or delete them first.")
            % {
                "name": quoted(property.full_name),
                "segments": listing(quoted(each.name) for each in users),
            }
        )


def _record(actor: Actor, action: str, property: Property) -> int:
    audit.record(actor, action, name=property.full_name)
    return changes.record(actor, action, name=property.full_name, property=property.pk).pk
