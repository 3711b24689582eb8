"""`followed_by` and `not_followed_by`: one event soon after another, or after a date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from tags.query import occurrence_sources as sources
from tags.query import printer, ranges, tree, values
from tags.query.circuit import NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import selections
from tags.query.sentences import Sentence
from tags.query.spec import WINDOW, Argument, Explanation, Function
from tags.query.tree import Attribute, Condition, Event, Polarity, Query

_USAGE = _("Give two events and a time limit, as in %(word)s(cart, purchase, 24 hours).")


def _start_text(start: Event | Attribute) -> str:
    if isinstance(start, Event):
        return printer.event_text(start)
    return f"date({printer.spelled(start.name)})"


@dataclass(frozen=True)
class InSequence(Function):
    first: Event | Attribute
    then: Event
    within: tree.Duration
    window: tree.Window = None

    arguments = (
        Argument("start", _start_text),
        Argument("event", printer.event_text, missing=_USAGE),
        Argument("duration", printer.duration_text, missing=_USAGE),
        WINDOW,
    )
    polarity, menu = Polarity.SAME, None
    not_compared = _("%(word)s(…) is yes or no, so it takes no comparison.")
    followed: ClassVar[bool]

    @property
    def may_start_at_date(self) -> bool:
        return isinstance(self.first, Event) and not self.first.filter

    def start(self, catalogue: Catalogue) -> Event | Attribute:
        """A bare name is the event of that name or, if there is none, the attribute."""
        if self.may_start_at_date and not catalogue.knows(self.first):
            attribute = Attribute(self.first.name, position=self.first.position)
            return attribute if catalogue.knows(attribute) else self.first
        return self.first

    def signed_events(self) -> Sequence[tuple[Event, bool]]:
        first = [(self.first, False)] if isinstance(self.first, Event) else []
        return [*first, (self.then, not self.followed)]

    def compile(self, compiler: Compiler) -> Wire:
        catalogue = compiler.catalogue
        span = values.window_span(self.window, catalogue.today(), self.position)
        first: sources.Selection | sources.Dates
        if isinstance(start := self.start(catalogue), Event):
            first = selections.in_window(catalogue, start, self.window)
            span = (first.days[0], first.days[-1]) if first.days else (1, 0)
        elif isinstance(catalogue.type(start).scale, ranges.Dates):
            planes = selections.planes_of(catalogue, start)
            first = sources.Dates(planes, *span, selections.moments(self.window))
        else:
            message = _("%(word)s(…) starts at an event or a date, and “%(name)s” is neither.")
            raise QueryError(message, start.position, word=self.word, name=start.name)
        reach = span[0], span[1] + values.days_reached(self.within)
        then = selections.on_days(catalogue, self.then, reach)
        if span[0] > span[1] or (self.followed and not then.days):
            return NOBODY
        days = self.within.count if self.within.unit is tree.Unit.DAY else 0
        source = sources.SequenceSource(first, then, self.within.milliseconds, days, self.followed)
        return compiler.circuit.load(source)

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        sentence.chip(self.text())
        return self

    def explain(self, user: Explanation) -> None:
        """Its line says whether the user passes."""


class FollowedBy(InSequence):
    word, followed = "followed_by", True


class NotFollowedBy(InSequence):
    word, followed = "not_followed_by", False


def may_start_at_date(query: Query) -> bool:
    return any(isinstance(c, InSequence) and c.may_start_at_date for c in tree.conditions(query))


def settled(query: Query, catalogue: Catalogue) -> Query:
    """With `date(signup)` wherever a bare `signup` is an attribute.

    Its `names` are then right, and it keeps its meaning if an event of that name arrives.
    """

    def settle(condition: Condition) -> Query:
        if isinstance(condition, InSequence):
            return replace(condition, first=condition.start(catalogue))
        return condition

    return tree.replaced(query, settle) if may_start_at_date(query) else query
