"""From an event with its filter and window, as written, to the occurrences that they select."""

from fractions import Fraction
from functools import lru_cache

from tags.bitmaps import periods, planes
from tags.query import occurrence_sources as sources
from tags.query import ranges, tree, values
from tags.query.compiler import Catalogue
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions.texts import HasText
from tags.query.names import name_key
from tags.query.occurrence_sources import Filter, Moments, Selection
from tags.query.tree import Comparison, Event, Named, Query, TextTest

calendar_of = lru_cache(maxsize=64)(periods.Calendar)


def in_window(catalogue: Catalogue, event: Event, window: tree.Window) -> Selection:
    span = values.window_span(window, catalogue.today(), event.position)
    require_detail(catalogue, event, span)
    return on_days(catalogue, event, span, moments(window))


def ever(catalogue: Catalogue, event: Event) -> Selection:
    """For saying when it happened, as far as that is still known."""
    return on_days(catalogue, event, values.ALL_TIME)


def require_detail(catalogue: Catalogue, event: Event, span: values.Span) -> None:
    """What is left of an expired day would pass for all of it, and give a wrong audience."""
    if span[0] <= span[1]:
        catalogue.require_detail(event, span[0])


def on_days(
    catalogue: Catalogue, event: Event, span: values.Span, moments: Moments | None = None
) -> Selection:
    """An expired day counts as one bare occurrence. Unless that will do, `require_detail`."""
    target = catalogue.target(event)
    days = calendar_of(frozenset(catalogue.parts(target))).between(*span)
    passing = _filter(catalogue, event, event.filter) if event.filter else None
    return Selection(target, tuple(days), passing, moments)


def moments(window: tree.Window) -> Moments | None:
    return Moments(window.length.milliseconds, 0) if isinstance(window, tree.LastTime) else None


def planes_of(catalogue: Catalogue, attribute: Named) -> sources.Planes:
    target = catalogue.target(attribute)
    return sources.Planes(target, tuple(sorted(catalogue.parts(target))))


def _filter(catalogue: Catalogue, event: Event, query: Query) -> Filter:
    match query:
        case tree.Not(inner):
            return sources.Not(_filter(catalogue, event, inner))
        case tree.Group(joiner, parts):
            return sources.Joined(joiner, tuple(_filter(catalogue, event, p) for p in parts))
        case tree.Everyone():
            return sources.Joined(tree.Joiner.AND, ())
        case Named():
            found = _comparison(catalogue, event, query)
            return sources.Not(found) if query.polarity is tree.Polarity.OPPOSITE else found
    raise TypeError(query)


def _comparison(catalogue: Catalogue, event: Event, condition: Named) -> Filter:
    key, is_number = name_key(condition.name), catalogue.is_number(event, condition)
    at = condition.position
    match condition:
        case tree.IsSet():
            return sources.Has(key)
        case tree.HasValue(values=texts) if is_number:
            exact: set[Fraction] = {values.number(text, at) * planes.UNIT for text in texts}
            return sources.NumberAmong(key, tuple(sorted(int(n) for n in exact if n == int(n))))
        case tree.HasValue(values=texts):
            keys = set(map(name_key, texts)) - {""}
            return sources.TextPasses(key, TextTest.IS, tuple(sorted(keys)))
        case tree.InRange(test=test) if is_number:
            assert test.comparison is not Comparison.UNEQUAL
            edges = ranges.number_edges(test, at)
            return sources.NumberBetween(key, *ranges.bounds(test.comparison, edges))
        case tree.InRange():
            message = _("“%(name)s” holds text. Use =, IN, contains(…), starts(…) or ends(…).")
            raise QueryError(message, at, name=condition.name)
        case HasText() if is_number:
            raise condition.not_text()
        case HasText():
            return sources.TextPasses(key, condition.test, condition.keys())
    raise TypeError(condition)
