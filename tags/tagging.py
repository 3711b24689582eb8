"""Putting users into a tag and taking them out."""

import re
from collections.abc import Sequence
from itertools import compress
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

_SEPARATORS = re.compile("[\t,;，；、]")


def edit_members(
    actor: Actor, tag: str, add: Sequence[str] = (), remove: Sequence[str] = ()
) -> Outcome:
    """The IDs are clean. The tag is created if need be."""
    tag = clean_name(tag)
    if both := set(add) & set(remove):
        raise Refusal(_("The ID %s is both added and removed. Choose one.") % quoted(min(both)))
    joining = ids.assigned(add)
    draft = Draft()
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


def pasted_ids(text: str) -> list[str]:
    """The distinct IDs in pasted text. A line is split unless, whole, it is some user's ID."""
    lines = [line.strip() for line in re.split(r"\r\n|\r|\n", text)]
    splittable = [
        line for line in lines if _SEPARATORS.search(line) and not ids.NOT_TEXT.search(line)
    ]
    whole = set(compress(splittable, audiences.check(tree.Everyone(), splittable)))
    found: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        parts = [line] if line in whole else _SEPARATORS.split(line)
        try:
            found |= dict.fromkeys(ids.clean_id(part) for part in parts if part.strip())
        except Refusal as refusal:
            raise Refusal(_("Line %(line)s: %(why)s") % {"line": number, "why": refusal}) from None
    if not found:
        raise Refusal(_("Paste at least one ID."))
    return list(found)
