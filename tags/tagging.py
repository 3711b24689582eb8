"""Putting users into a tag and taking them out."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.database import reading
from config.errors import Refusal, quoted
from tags import audiences
from tags.bitmaps.bitmap import Bitmap
from tags.models import Kind, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store import changes, ids, names
from tags.store.changes import Outcome
from tags.store.drafts import Draft
from tags.store.names import clean_name


def edit_members(
    actor: Actor,
    tag: str,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    *,
    keep_erased: bool = False,
) -> Outcome:
    """The IDs are clean. The tag is created if need be."""
    tag = clean_name(tag)
    spelled = ids.as_stored([*add, *remove]) if add and remove else []
    if both := set(spelled[: len(add)]) & set(spelled[len(add) :]):
        raise Refusal(_("The ID %s is both added and removed. Choose one.") % quoted(min(both)))
    draft = Draft()
    draft.keeps_erased = keep_erased
    joining = ids.assigned(add, keep_erased=keep_erased)
    draft.name_users(joining)
    draft.tag(tag, add=joining, remove=ids.found(remove))
    return changes.apply(draft, actor, "tag_edited", name=tag)


def tag_audience(actor: Actor, tag: str, query: Query, *, remove: bool = False) -> Outcome:
    tag, users = clean_name(tag), audiences.members(query)
    draft = Draft()
    # It names nobody, so it neither brings back the retired nor keeps an undone import's users.
    if remove:
        draft.tag(tag, remove=users)
    else:
        draft.tag(tag, add=users)
    action = "audience_untagged" if remove else "audience_tagged"
    return changes.apply(draft, actor, action, name=tag, query=to_text(query))


class Impact(NamedTuple):
    """What tagging or untagging some users would do."""

    changed: int
    unchanged: int
    tag_is_new: bool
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
    return Impact(changed, len(users) - changed, tag_is_new=False, suppresses=suppresses)
