"""Putting users into a tag and taking them out."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import reading
from core.errors import Refusal, quoted
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.models import Kind, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences
from tags.store import ids, names
from tags.store.drafts import NOBODY, Draft
from tags.store.effects import Outcome
from tags.store.names import clean_name


def edit_members(
    actor: Actor,
    tag: str,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    *,
    also: Sequence[str] = (),
    keep_erased: bool = False,
    began: datetime | None = None,
) -> Outcome:
    """The IDs are clean. The tag is created if need be. `also` join, and if retired stay so."""
    tag = clean_name(tag)
    spelled = ids.as_stored([*add, *remove]) if add and remove else []
    if both := set(spelled[: len(add)]) & set(spelled[len(add) :]):
        raise Refusal(_("The ID %s is both added and removed. Choose one.") % quoted(min(both)))
    draft = Draft(began=began)
    draft.keeps_erased = keep_erased
    joining = ids.assigned(add, draft.began, keep_erased=keep_erased)
    draft.name_users(joining)
    draft.tag(tag, add=joining | ids.found(also) if also else joining, remove=ids.found(remove))
    return changes.apply(draft, actor, "tag_edited", name=tag)


def tag_audience(actor: Actor, tag: str, query: Query, *, remove: bool = False) -> Outcome:
    tag = clean_name(tag)
    draft = _tagging(tag, audiences.members(query), remove=remove)
    action = "audience_untagged" if remove else "audience_tagged"
    return changes.apply(draft, actor, action, name=tag, query=to_text(query))


def tag_users(actor: Actor, tag: str, users: Bitmap, *, remove: bool) -> Outcome:
    """Any of them who has retired stays so, and any who has just been erased is left out."""
    draft = _tagging(tag := clean_name(tag), users, remove=remove)
    draft.keeps_erased = True
    return changes.apply(draft, actor, "tag_edited", name=tag)


def _tagging(tag: str, users: Bitmap, *, remove: bool) -> Draft:
    draft = Draft()
    # No `name_users`: tagging must not bring back the retired, or keep an undone import's users.
    draft.tag(tag, add=NOBODY if remove else users, remove=users if remove else NOBODY)
    return draft


class Impact(NamedTuple):
    """How many users would change on being tagged, untagged or credited with a day."""

    changed: int
    unchanged: int
    tag_is_new: bool = False
    suppresses: bool = False


def impact(tag: str, audience: Query, *, remove: bool, among: Bitmap | None = None) -> Impact:
    """Removing from a tag that does not exist is refused, since the name must be a slip."""
    with reading():
        users = audiences.members(audience, among)
        if not remove and not names.find_targets(Kind.TAG, [name_key(clean_name(tag))]):
            return Impact(len(users), 0, tag_is_new=True)
        having = len(audiences.members(tree.HasTag(clean_name(tag)), users))
        suppresses = Tag.objects.filter(key=name_key(tag), suppress=True).exists()
    changed = having if remove else len(users) - having
    return Impact(changed, len(users) - changed, suppresses=suppresses)


def impact_on(tag: str, user_ids: Sequence[str], new_users: int, *, remove: bool) -> Impact:
    """Of a list of IDs, of which `new_users` would become users on being tagged."""
    known = impact(tag, tree.Everyone(), remove=remove, among=ids.found(user_ids))
    return known if remove else known._replace(changed=known.changed + new_users)
