"""Tags whose users must be in no export. `tree.exportable` leaves them out of a query."""

from config.accounts.roles import Actor, Right
from tags import targets
from tags.models import Target
from tags.store import changes
from tags.store.lock import writing


def mark(actor: Actor, tag: Target, suppress: bool) -> Target:
    actor.require(Right.ADMIN)
    with writing():
        tag = targets.current(tag)
        if tag.suppress != suppress:
            tag.suppress = suppress
            tag.save(update_fields=["suppress"])
            action = "tag_suppressed" if suppress else "tag_unsuppressed"
            changes.record(actor, action, tag.size, name=tag.name)
    return tag
