"""Stored queries as they read for someone who may not see private values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from tags.models import Attribute, Event, Kind, Property, Segment
from tags.models.catalogue import private
from tags.query import tree
from tags.query.functions import InSegment
from tags.query.names import name_key
from tags.query.printer import spelled, to_text
from tags.segments.past_queries import Record
from tags.store.catalogue import BadQuery, parse


@dataclass(frozen=True)
class _Withheld(tree.Condition, tree.Call):
    about: str  # As a query spells it.

    def text(self) -> str:
        return _("[a condition on %s]") % self.about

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
    hidden = _hidden_attributes(holder, query) | _hidden_properties(holder, query)
    if not hidden:
        return holder.query

    def instead(condition: tree.Condition) -> tree.Condition:
        return next((_Withheld(hidden[n]) for n in condition.names() if n in hidden), condition)

    return to_text(tree.replaced(query, instead))


def is_spelled_out(holder: Segment | Record, sees_private: bool) -> bool:
    return query_of(holder, sees_private) == holder.query


def usable_query(segment: Segment, sees_private: bool) -> str:
    """Its conditions, or a query that stands for them where some are withheld."""
    spelled_out = is_spelled_out(segment, sees_private)
    return segment.query if spelled_out else to_text(InSegment(segment.name))


# These two give what is not known to be public, each with the name to show. What has been deleted
# or converted is not: it may have held anything, whoever has its name.


def _hidden_attributes(holder: Segment | Record, query: tree.Query) -> dict[tree.Named, str]:
    named = [each for each in tree.named(query) if each.refers_to == Kind.ATTRIBUTE]
    public = _meant(holder, Attribute.objects.filter(~private()), named)
    return {each: spelled(each.name) for each in named if name_key(each.name) not in public}


def _hidden_properties(holder: Segment | Record, query: tree.Query) -> dict[tree.Named, str]:
    events = [event for event in tree.events(query) if event.properties()]
    meant = _meant(holder, Event.objects.all(), events)
    known = Property.objects.filter(event__in=meant.values(), deleted=False)
    public = {(each.event_id, each.key) for each in known if not each.is_private}
    return {
        event: f"{spelled(event.name)}.{spelled(each.name)}"
        for event in events
        for each in event.properties()
        if (meant.get(name_key(event.name)), name_key(each.name)) not in public
    }


def _meant(
    holder: Segment | Record, targets: QuerySet[Any], named: Sequence[tree.Named]
) -> dict[str, int]:
    """By key, those of `targets` that these names stood for in its query."""
    found = dict(targets.filter(key__in={name_key(n.name) for n in named}).values_list("key", "pk"))
    if isinstance(holder, Segment) or not found:
        return found
    kind, meant = named[0].refers_to, {key: set[str]() for key in found}
    for subject, name in holder.subjects.items():
        if subject.startswith(kind) and name_key(name) in meant:
            meant[name_key(name)].add(subject)
    return {key: pk for key, pk in found.items() if meant[key] == {f"{kind} {pk}"}}
