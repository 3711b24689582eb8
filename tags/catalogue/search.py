"""Finding tags, attributes, values and segments by part of their name."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.db.models import Case, OuterRef, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce

from tags.models import Choice, Chunk, Installation, Kind, Target
from tags.models.catalogue import private
from tags.query import tree
from tags.query.functions import Did
from tags.query.names import name_key
from tags.segments import audiences
from tags.store import growth

Sized = TypeVar("Sized", bound=Target | Choice)


def matching(things: QuerySet[Any], term: str, *order: str) -> QuerySet[Any]:
    """Those whose name holds every word of `term`: the same name first, then by its start."""
    key = name_key(term)
    if not key:
        return things.order_by(*order, "key")
    for word in key.split()[:10]:
        things = things.filter(key__contains=word)
    closeness = Case(When(key=key, then=0), When(key__startswith=key, then=1), default=2)
    return things.order_by(closeness, *order, "key")


def choices(sees_private: bool = False) -> QuerySet[Any]:
    """The values of every attribute that may be shown, each with its `size`."""
    rows = Chunk.objects.filter(target=OuterRef("attribute_id"), part=OuterRef("pk"))
    size = Subquery(rows.values("part").annotate(total=Sum("size")).values("total"))
    living = Choice.objects.filter(attribute__key__isnull=False).select_related("attribute")
    if not sees_private:
        living = living.exclude(private("attribute__"))
    return living.exclude(growth.FORMER_CHOICES).annotate(size=Coalesce(size, 0))


def recounted(things: Iterable[Sized]) -> list[Sized]:
    """The same targets or choices, for showing. A stored `size` includes retired users."""
    listed = list(things)
    # Nor does an event's include its tail.
    events = any(isinstance(thing, Target) and thing.kind == Kind.EVENT for thing in listed)
    if listed and (events or Installation.get().has_retired):
        stored = list(map(_users_of, listed))
        for thing, size in zip(listed, audiences.count_each(stored).counts, strict=True):
            thing.size = size  # type: ignore[union-attr]
    return listed


def _users_of(thing: Target | Choice) -> tree.Query:
    if isinstance(thing, Choice):
        return tree.Stored(thing.attribute_id, thing.pk)
    return Did(thing.name) if thing.kind == Kind.EVENT else tree.Stored(thing.pk, 0)
