"""Routes for an event's properties."""

from typing import Any, Literal

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field, StrictBool

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.errors import Refusal
from tags.api.catalogue import Deleted
from tags.api.idempotency import once
from tags.api.shapes import Body
from tags.catalogue import targets
from tags.events import property_admin
from tags.models import Kind, Property
from tags.segments import saved
from tags.store.lock import writing

router = Router(tags=["Events"])
_PROPERTY = "/events/{escaped:event}/properties/{escaped:name}"


class PropertyShown(BaseModel):
    name: str
    kind: str
    private: bool
    deleted: bool


def shown(property: Property) -> dict[str, Any]:
    about = {"name": property.name, "kind": property.holds}
    return about | {"private": property.is_private, "deleted": property.deleted}


def _named(event: str, name: str) -> Property:
    return property_admin.named(targets.named(Kind.EVENT, event), name)


class PropertyReach(PropertyShown):
    occurrences: int
    users: int
    segments: list[str]


@router.get(_PROPERTY, auth=Bearer(Right.ADMIN), response=PropertyReach)
def get_property(request: ApiRequest, event: str, name: str) -> PropertyReach:
    """What deleting it would touch, and the segments that use it."""
    found = _named(event, name)
    segments = [segment.name for segment in saved.using(found)]
    return PropertyReach(**shown(found), **property_admin.reach(found)._asdict(), segments=segments)


class PropertyEdit(Body):
    private: StrictBool | None = None
    accept: Literal["number", "text"] | None = Field(
        None, description="Let writes fill a deleted property again, with values of this kind."
    )


class PropertyEdited(PropertyShown):
    change: int | None


@router.patch(_PROPERTY, auth=Bearer(Right.ADMIN), response=PropertyEdited)
@once
def patch_property(
    request: ApiRequest, event: str, name: str, body: PropertyEdit
) -> PropertyEdited:
    """Viewers and apps neither see a private property's values nor write conditions on it."""
    if body.private is None and body.accept is None:
        raise Refusal(_("Send “private” or “accept”."))
    with writing():
        found = _named(event, name)
        change = property_admin.accept(request.auth, found, body.accept) if body.accept else None
        if body.private is not None:
            change = property_admin.mark(request.auth, found, body.private) or change
        return PropertyEdited(**shown(_named(event, name)), change=change)


@router.delete(_PROPERTY, auth=Bearer(Right.ADMIN), response=Deleted)
@once
def delete_property(request: ApiRequest, event: str, name: str) -> Deleted:
    """Take it out of every occurrence, for good. Refused with 409 while a segment uses it."""
    return Deleted(change=property_admin.delete(request.auth, _named(event, name)))
