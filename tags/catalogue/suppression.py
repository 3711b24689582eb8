"""Tags whose users must be in no export. `tree.exportable` leaves them out of a query."""

import re
from collections.abc import Collection
from functools import reduce
from operator import or_

import numpy as np
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core.database import reading
from core.errors import Refusal, listing
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import channels, targets
from tags.models import Tag, Target
from tags.query.program import ALL_USERS, Source
from tags.store import chunks, ids, tombstones, twins
from tags.store.catalogue import SqlCatalogue
from tags.store.lock import writing
from tags.store.writer import Writer

_OPT_OUT = re.compile(
    r"unsub|opt(ed)?[ _-]?out|do[ _-]?not[ _-]?(contact|e?mail|call)|退订|拒收|免打扰"
)


def seeming() -> list[Tag]:
    """The tags that are named like an opt-out, and do not suppress."""
    others = Tag.objects.filter(suppress=False).exclude(key=None).order_by("key")
    return [tag for tag in others if _OPT_OUT.search(tag.key or "")]


def tag_keys() -> set[str | None]:
    """Of the suppressing tags. A deleted one's is None."""
    return set(Tag.objects.filter(suppress=True).values_list("key", flat=True))


def everyone(numbers: Collection[int] | None = None, channel: str = "") -> Bitmap:
    """All suppressed users, or those in some chunks. Unlike in a query, the retired too."""
    with reading():
        sources = SqlCatalogue().suppressing(channel)
        return reduce(or_, (chunks.bitmap(source, numbers) for source in sources), Bitmap())


def twin_ids(limit: int) -> tuple[int, list[list[str]]]:
    """How many sets of users have IDs that are spelled nearly alike, and the first few sets."""
    with reading():
        families = twins.families()
        linked = Bitmap.of([position for family in families for position in family])
        users = set((linked & chunks.bitmap(ALL_USERS, linked.chunks)).positions().tolist())
        sets = [both for family in families if len(both := users.intersection(family)) > 1]
        return len(sets), [ids.ids_at(np.array(sorted(each))) for each in sets[:limit]]


def mark(actor: Actor, tag: Target, suppress: bool, only: Collection[str] = ()) -> Target:
    """With `only`, it binds those channels, and whatever has none."""
    actor.require(Right.ADMIN)
    if only and not suppress:
        raise Refusal(_("Only a suppressing tag has channels."))
    with writing():
        tag = targets.current(tag)
        if (wanted := {*map(channels.named, only)}) != {*tag.channels.all()}:
            tag.channels.set(wanted)
            if suppress:
                details = {"name": tag.name, "channels": listing(sorted(map(str, wanted)))}
                audit.record(actor, "tag_bound" if wanted else "tag_unbound", **details)
        if tag.suppress != suppress:
            tag.suppress = suppress
            tag.save(update_fields=["suppress"])
            if suppress:
                tombstones.suppress_noted(tag.pk)
            if suppress and twins.suppressing_tags():
                sources = (Source(tag.pk), Source(twins.SUPPRESSED, tag.pk))
                Writer().write([twins.following(tag.pk, or_(*map(chunks.bitmap, sources)))])
            action = "tag_suppressed" if suppress else "tag_unsuppressed"
            changes.record(actor, action, tag.size, name=tag.name)
            audit.record(actor, action, name=tag.name, users=tag.size)
    return tag
