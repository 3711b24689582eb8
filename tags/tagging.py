"""Putting users into a tag and taking them out."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Refusal, quoted
from tags import audiences
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store import changes, ids
from tags.store.changes import Outcome
from tags.store.drafts import Draft
from tags.store.names import clean_name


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
    if remove:
        draft.tag(tag, remove=users)
    else:
        draft.name_users(users)
        draft.tag(tag, add=users)
    action = "audience_untagged" if remove else "audience_tagged"
    return changes.apply(draft, actor, action, name=tag, query=to_text(query))
