"""Tags whose users must be in no export. `tree.exportable` leaves them out of a query."""

from collections.abc import Collection
from functools import reduce
from operator import or_

from config.accounts import audit
from config.accounts.roles import Actor, Right
from config.database import reading
from tags import targets
from tags.bitmaps.bitmap import Bitmap
from tags.models import Target
from tags.query.program import Source
from tags.store import changes, chunks
from tags.store.catalogue import SqlCatalogue
from tags.store.lock import writing


def everyone(numbers: Collection[int] | None = None) -> Bitmap:
    """All suppressed users, or those in some chunks. Unlike in a query, the retired too."""
    with reading():
        tags = SqlCatalogue().suppressing()
        return reduce(or_, (chunks.bitmap(Source(tag), numbers) for tag in tags), Bitmap())


def mark(actor: Actor, tag: Target, suppress: bool) -> Target:
    actor.require(Right.ADMIN)
    with writing():
        tag = targets.current(tag)
        if tag.suppress != suppress:
            tag.suppress = suppress
            tag.save(update_fields=["suppress"])
            action = "tag_suppressed" if suppress else "tag_unsuppressed"
            changes.record(actor, action, tag.size, name=tag.name)
            audit.record(actor, action, name=tag.name, users=tag.size)
    return tag
