"""Routes for users one by one."""

from collections import defaultdict
from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.errors import Refusal
from tags.api import erasures
from tags.api.idempotency import WriteRequest, grouped
from tags.api.shapes import Batch, Body, Id, Ids, Name, Value
from tags.segments import audiences
from tags.store.ids import clean_id
from tags.users import contact_signs, records

router = Router(tags=["Users"])
router.add_router("", erasures.router)


class UserEdit(Body):
    id: Id
    add_tags: list[Name] = []
    remove_tags: list[Name] = []
    attributes: dict[Name, Value] = Field({}, description="Null, or empty text, clears a value.")


class UsersRequest(Body):
    ids: Ids | None = None
    users: Annotated[list[UserEdit], Batch] | None = None


class UsersAdded(BaseModel):
    added: int
    change: int | None


@router.post("/users", auth=Bearer(Right.FEED), response=UsersAdded)
@grouped
def post_users(request: WriteRequest, body: UsersRequest) -> UsersAdded:
    """Add or edit users, all or nothing. Unknown tags and attributes are created."""
    if body.ids is None and body.users is None:
        raise Refusal(_("Send “ids” or “users”."))
    edits = [records.Edit(user_id) for user_id in body.ids or ()]
    edits += [records.Edit(**vars(edit)) for edit in body.users or ()]
    joining = defaultdict[str, list[str]](list)
    for edit in edits:
        for tag in edit.add_tags:
            joining[tag].append(edit.id)
    for tag, user_ids in joining.items():
        owners = contact_signs.also_opting_out(tag, user_ids)
        edits += [records.Edit(id, [tag], stays_retired=True) for id in owners]
    outcome = records.edit(request.auth, edits, began=request.began)
    return UsersAdded(added=outcome.new_users, change=outcome.change)


class User(BaseModel):
    id: str
    tags: list[str]
    attributes: dict[str, str]


@router.get("/users/{escaped:id}", auth=Bearer(Right.USERS), response=User)
def get_user(request: ApiRequest, id: str) -> User:
    """One user's tags and attributes."""
    profile = records.profile(clean_id(id))
    return User(
        id=profile.id,
        tags=[tag.name for tag in profile.tags],
        attributes={attribute.name: value for attribute, value in profile.attributes},
    )


class Segments(BaseModel):
    segments: list[str]


@router.get("/users/{escaped:id}/segments", auth=Bearer(Right.CHECK), response=Segments)
def get_segments(request: ApiRequest, id: str) -> Segments:
    """The names of the segments that one user is in, sorted. An unknown ID is in none."""
    return Segments(segments=audiences.segments_of(clean_id(id)))
