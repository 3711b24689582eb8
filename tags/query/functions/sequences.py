"""`followed_by` and `not_followed_by`: events soon after another, or after a date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from tags.query import occurrence_sources as sources
from tags.query import printer, ranges, tree, values
from tags.query.circuit import NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import selections
from tags.query.sentences import Sentence
from tags.query.spec import WINDOW, Argument, Explanation, Function, Word
from tags.query.tree import Attribute, Condition, Event, Polarity, Query

MOST_STEPS = 5
_USAGE = _("Give two events and a time limit, as in %(word)s(cart, purchase, 24 hours).")


def _start_text(start: Event | Attribute) -> str:
    if isinstance(start, Event):
        return printer.event_text(start)
    return f"date({printer.spelled(start.name)})"


def _step_text(step: Event) -> str:
    """A bare name that begins with a digit would be read as the time limit."""
    text = printer.event_text(step)
    return printer.in_quotes(step.name) + text[len(step.name) :] if text[0].isdigit() else text


@dataclass(frozen=True)
class InSequence(Function):
    first: Event | Attribute
    then: Event
    within: tree.Duration
    window: tree.Window = None
    later: tuple[Event, ...] = ()  # The third step and on, which are written after `then`.

    arguments = (
        Argument("start", _start_text),
        Argument("event", printer.event_text, missing=_USAGE),
        Argument("duration", printer.duration_text, missing=_USAGE),
        WINDOW,
        Argument("step", _step_text, many=True, missing=""),
    )
    polarity, menu = Polarity.SAME, None
    not_compared = _("%(word)s(…) is yes or no, so it takes no comparison.")
    followed: ClassVar[bool]

    @classmethod
    def read(cls, word: Word, given: Sequence[Any], test: tree.Test | None) -> Query:
        later = tuple(each for each in given[2:] if isinstance(each, Event))
        if too_many := later[MOST_STEPS - 2 :]:
            message = _("%(word)s(…) takes up to %(limit)s steps. Leave some out.")
            raise QueryError(message, too_many[0].position, word=word.text, limit=MOST_STEPS)
        pair: Any = super().read(word, [*given[:2], *given[2 + len(later) :]], test)
        return replace(pair, later=later)

    def call_text(self) -> str:
        inside = [_start_text(self.first), printer.event_text(self.then)]
        inside += [*map(_step_text, self.later), printer.duration_text(self.within)]
        inside += [printer.window_text(self.window)] if self.window else []
        return f"{self.word}({', '.join(inside)})"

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
        return [*first, *((step, not self.followed) for step in (self.then, *self.later))]

    def compile(self, compiler: Compiler) -> Wire:
        source = self.source(compiler.catalogue)
        needed = source.steps if self.followed else ()
        if isinstance(source.first, sources.Selection):
            needed += (source.first,)
        return compiler.circuit.load(source) if all(each.days for each in needed) else NOBODY

    def source(self, catalogue: Catalogue) -> sources.SequenceSource:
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
        then, *later = (selections.on_days(catalogue, e, reach) for e in (self.then, *self.later))
        days = self.within.count if self.within.unit is tree.Unit.DAY else 0
        within = self.within.milliseconds
        return sources.SequenceSource(first, then, within, days, self.followed, tuple(later))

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
