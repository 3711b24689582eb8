"""Totals that an import combined with earlier values, and so depend on the earlier changes."""

from collections import defaultdict
from typing import Literal

from tags.bitmaps.bits import NONE
from tags.models import Change, Trace
from tags.store import blobs
from tags.store.lock import assert_writing


def note(change: int, key: Literal["combined", "summed"], value: object) -> None:
    """A change combined an attribute, or summed [an attribute, the digest of some rows]."""
    assert_writing()
    made = Change.objects.get(pk=change)
    made.details.setdefault(key, []).append(value)
    made.save(update_fields=["details"])


def summed_by(attribute: int, digest: str, after: int) -> int | None:
    """A change since `after` that summed the same rows into this attribute, and is not undone."""
    imports = Change.objects.filter(pk__gt=after, action="imported", details__has_key="summed")
    for pk, details in imports.order_by("-pk").values_list("pk", "details"):
        if [attribute, digest] in details["summed"] and "undone" not in details:
            return pk
    return None


def built_on(change: Change) -> int | None:
    """A later import whose totals include values of this change. Undoing it would leave them in."""
    later = Change.objects.filter(pk__gt=change.pk, action="imported", details__has_key="combined")
    combining = defaultdict(set)
    for pk, details in later.values_list("pk", "details"):
        for attribute in details["combined"]:
            combining[attribute].add(pk)
    for attribute, imports in combining.items():
        written = Trace.objects.filter(target=attribute, part=Trace.WRITTEN).order_by("change")
        own = written.filter(change=change).values_list("number", "digest")
        left = {number: blobs.by_digest([bytes(digest)])[0] for number, digest in own}
        since = written.filter(change__gt=change.pk, change__lte=max(imports))
        for pk, number, digest in since.values_list("change", "number", "digest") if left else ():
            if overwritten := left.get(number, NONE) & blobs.by_digest([bytes(digest)])[0]:
                if pk in imports:
                    return pk
                left[number] -= overwritten
    return None
