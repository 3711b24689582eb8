"""Stored queries as they read for someone who may not see private values."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from tags.models import Attribute, Kind, Segment
from tags.models.catalogue import private
from tags.query import tree
from tags.query.functions import InSegment
from tags.query.names import name_key
from tags.query.printer import spelled, to_text
from tags.segments.past_queries import Record
from tags.store.catalogue import BadQuery, parse


@dataclass(frozen=True)
class _Withheld(tree.Condition, tree.Call):
    attribute: str

    def text(self) -> str:
        return _("[a condition on %s]") % spelled(self.attribute)

    def compile(self, compiler: Any) -> Any:
        raise TypeError(self)


def query_of(holder: Segment | Record, sees_private: bool) -> str:
    """Such as `vip AND [a condition on email]`. With nothing to withhold, the stored text."""
    if sees_private:
        return holder.query
    try:
        query = parse(holder.query)
    except BadQuery:  # An erasure has cut something out of it.
        return "…"
    named = {name_key(n.name) for n in tree.named(query) if n.refers_to == Kind.ATTRIBUTE}
    if not (withheld := named and named - _public(holder, named)):
        return holder.query

    def instead(condition: tree.Condition) -> tree.Condition:
        for each in condition.names():
            if each.refers_to == Kind.ATTRIBUTE and name_key(each.name) in withheld:
                return _Withheld(each.name)
        return condition

    return to_text(tree.replaced(query, instead))


def is_spelled_out(holder: Segment | Record, sees_private: bool) -> bool:
    return query_of(holder, sees_private) == holder.query


def usable_query(segment: Segment, sees_private: bool) -> str:
    """Its conditions, or a query that stands for them where some are withheld."""
    spelled_out = is_spelled_out(segment, sees_private)
    return segment.query if spelled_out else to_text(InSegment(segment.name))


def _public(holder: Segment | Record, keys: set[str]) -> set[str]:
    """Those of a query's attributes that are known to be public.

    One that has been deleted or converted is not: it may have held anything, whoever has its name.
    """
    public = Attribute.objects.filter(~private(), key__in=keys)
    found = {str(key): pk for key, pk in public.values_list("key", "pk")}
    if isinstance(holder, Segment):
        return set(found)
    meant = {key: set[str]() for key in found}
    for subject, name in holder.subjects.items():
        if subject.startswith(Kind.ATTRIBUTE) and name_key(name) in meant:
            meant[name_key(name)].add(subject)
    return {key for key, pk in found.items() if meant[key] == {f"{Kind.ATTRIBUTE} {pk}"}}
