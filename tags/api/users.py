"""Routes for users one by one."""

from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field

from config.accounts.roles import Right
from config.accounts.tokens import ApiRequest, Bearer
from config.errors import Refusal
from tags import users
from tags.api import erasures
from tags.api.idempotency import once
from tags.api.shapes import Batch, Body, Id, Ids, Name, Value
from tags.store.ids import clean_id

router = Router(tags=["Users"])
router.add_router("", erasures.router)


class UserEdit(Body):
    id: Id
    add_tags: list[Name] = []
    remove_tags: list[Name] = []
    attributes: dict[Name, Value] = Field({}, description="Null clears a value.")


class UsersRequest(Body):
    ids: Ids | None = None
    users: Annotated[list[UserEdit], Batch] | None = None


class UsersAdded(BaseModel):
    added: int
    change: int | None


@router.post("/users", auth=Bearer(Right.FEED), response=UsersAdded)
@once
def post_users(request: ApiRequest, body: UsersRequest) -> UsersAdded:
    """Add or edit users, all or nothing. Unknown tags and attributes are created."""
    if body.ids is None and body.users is None:
        raise Refusal(_("Send “ids” or “users”."))
    edits = [users.Edit(user_id) for user_id in body.ids or ()]
    edits += [users.Edit(**vars(edit)) for edit in body.users or ()]
    outcome = users.edit(request.auth, edits)
    return UsersAdded(added=outcome.new_users, change=outcome.change)


class User(BaseModel):
    id: str
    tags: list[str]
    attributes: dict[str, str]


@router.get("/users/{escaped:id}", auth=Bearer(Right.USERS), response=User)
def get_user(request: ApiRequest, id: str) -> User:
    """One user's tags and attributes."""
    profile = users.profile(clean_id(id))
    return User(
        id=profile.id,
        tags=[tag.name for tag in profile.tags],
        attributes={attribute.name: value for attribute, value in profile.attributes},
    )
