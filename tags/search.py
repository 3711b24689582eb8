"""Finding tags, attributes, values and segments by part of their name."""

from typing import Any

from django.db.models import Case, OuterRef, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce

from tags.models import Choice, Chunk
from tags.query.names import name_key


def matching(things: QuerySet[Any], term: str, *order: str) -> QuerySet[Any]:
    """Those whose name holds every word of `term`: the same name first, then by its start."""
    key = name_key(term)
    if not key:
        return things.order_by(*order, "key")
    for word in key.split()[:10]:
        things = things.filter(key__contains=word)
    closeness = Case(When(key=key, then=0), When(key__startswith=key, then=1), default=2)
    return things.order_by(closeness, *order, "key")


def choices() -> QuerySet[Any]:
    """The values of every attribute, each with its `size`."""
    rows = Chunk.objects.filter(target=OuterRef("attribute_id"), part=OuterRef("pk"))
    size = Subquery(rows.values("part").annotate(total=Sum("size")).values("total"))
    living = Choice.objects.filter(attribute__key__isnull=False).select_related("attribute")
    return living.annotate(size=Coalesce(size, 0))
