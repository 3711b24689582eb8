"""A measure as a column, such as `sum(purchase.amount, last 90 days)`: naming and storing one."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from django.utils.translation import gettext as _

from core.errors import Refusal
from tags.attribute_types import NUMBER
from tags.models import Event, Kind, Property, Target
from tags.query import occurrence_sources as sources
from tags.query import tree
from tags.query.functions import FUNCTIONS, Did
from tags.query.functions.measures import ANY, Avg, Distinct, Max, Measure, Min, Sum, Times
from tags.query.names import name_key
from tags.query.printer import comparison_text
from tags.store import unknown_values
from tags.store.catalogue import SqlCatalogue, parse_measure, refusing

PREFIX = "measure:"
LONGEST = 1000  # Characters. It is a header, and part of a page's URL.
_ANY_EVENT = "_"  # In a field, where the event goes by its key.


class MeasureColumn(NamedTuple):
    event: int
    measure: Measure  # With the event's present name.
    source: sources.Measure  # Its days are those that had users when it was made.
    contact: str  # If its numbers are those of a contact field, that property: `buy.phone`.

    @classmethod
    def of(cls, measure: Measure) -> "MeasureColumn":
        catalogue = SqlCatalogue()
        with refusing():
            source = measure.measure(catalogue)
        event, contact = Event.objects.get(pk=source.selection.target), ""
        if source.property and not source.kind.counts:
            measured = catalogue.properties(measure)[source.property]
            contact = f"{event.name}.{measured.name}" if measured.personal else ""
        return cls(event.pk, replace(measure, name=event.name, test=ANY), source, contact)

    @property
    def name(self) -> str:
        return self.measure.call_text()

    @property
    def field(self) -> str:
        return _field(self.event, self.measure)


def is_call(spec: str) -> bool:
    called = re.match(r"\s*(\w+)\s*[(（]", spec)
    return called is not None and name_key(called[1]) in FUNCTIONS


def named(spec: str) -> MeasureColumn:
    """As someone has just written it, so a value that its filter excludes must be a real one."""
    if len(spec) > LONGEST:
        raise Refusal(_("A measure in a column may have %s characters.") % f"{LONGEST:,}")
    column = MeasureColumn.of(parse_measure(spec))
    unknown_values.check(Did(column.measure.name, filter=column.measure.filter))
    return column


def from_field(field: str) -> MeasureColumn | None:
    """None if its event, or a property that it names, is gone."""
    with suppress(Refusal):
        if (stored := _stored(field)) and stored[0].key is not None:
            return MeasureColumn.of(stored[1])
    return None


def in_query(query: tree.Query) -> list[MeasureColumn]:
    """Those that its own conditions compare or rank by."""
    return _fitting(each for each in tree.events(query) if isinstance(each, Measure))


def found(term: str, window: tree.Window, most: int) -> list[MeasureColumn]:
    """Those whose text holds every word of `term`. Without one, each event's count and sums."""
    words = re.findall(r"\w+", name_key(term))
    kept = (
        each
        for each in _all_in(window)
        if words or isinstance(each, Times | Sum)
        if all(word in name_key(each.call_text()) for word in words)
    )
    return _fitting(each for each, _room in zip(kept, range(most), strict=False))


def reworded_field(field: str, change: Callable[[str], str]) -> str:
    """`change` rewrites a query's text. Any other kind of column is left as it is."""
    if not (stored := _stored(field)):
        return field
    return _field(stored[0].pk, parse_measure(reworded(stored[1].call_text(), change)))


def reworded(name: str, change: Callable[[str], str]) -> str:
    test = f" {comparison_text(ANY)}"
    return change(name + test).removesuffix(test)


def _field(event: int, measure: Measure) -> str:
    return f"{PREFIX}{event}:{quote(replace(measure, name=_ANY_EVENT).call_text(), '(),')}"


def _stored(field: str) -> tuple[Target, Measure] | None:
    """Its event may have been deleted."""
    parts = re.fullmatch(f"{PREFIX}([0-9]{{1,18}}):(.+)", field)
    if not (parts and (event := Target.objects.filter(kind=Kind.EVENT, pk=parts[1]).first())):
        return None
    return event, replace(parse_measure(unquote(parts[2])), name=event.name)


def _all_in(window: tree.Window) -> Iterator[Measure]:
    for event in Event.listed().order_by("key").prefetch_related("properties"):
        yield Times(event.name, window)
        known: list[Property] = sorted(event.properties.all(), key=lambda each: each.key)
        for each in (each for each in known if not each.deleted):
            is_amount = each.holds == NUMBER.name and not each.personal
            for function in (Sum, Avg, Min, Max, Distinct) if is_amount else (Distinct,):
                yield function(event.name, window, of=tree.Property(each.name))


def _fitting(measures: Iterable[Measure]) -> list[MeasureColumn]:
    columns: dict[str, MeasureColumn] = {}
    for measure in measures:
        with suppress(Refusal):
            column = MeasureColumn.of(measure)
            columns |= {column.field: column} if len(column.name) <= LONGEST else {}
    return list(columns.values())
