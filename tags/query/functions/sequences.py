"""`followed_by` and `not_followed_by`: events soon after another, or after a date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from tags.query import occurrence_sources as sources
from tags.query import printer, ranges, tree, values
from tags.query.circuit import NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import filters, selections
from tags.query.functions.measures import say_occurrences
from tags.query.functions.predicates import Predicate, scale_of
from tags.query.names import name_key
from tags.query.sentences import Sentence
from tags.query.spec import WINDOW, Argument, Explanation, Reading, Word
from tags.query.tree import Attribute, Condition, Event, Named, Polarity, Query

MOST_STEPS = 5
_A_DAY, _A_WEEK = tree.Duration(24, tree.Unit.HOUR), tree.Duration(7, tree.Unit.DAY)
_OUTCOMES = {"followed_by": _("followed by"), "not_followed_by": _("not followed by")}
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
class InSequence(Predicate):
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
    polarity = Polarity.SAME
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
        for step in self.steps:
            selections.require_detail(catalogue, step, span)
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

    @property
    def steps(self) -> tuple[Event, ...]:
        return (self.then, *self.later)

    def readings(self, catalogue: Catalogue) -> Sequence[Reading]:
        start, reach = self.start(catalogue), -(-self.within.milliseconds // _A_DAY.milliseconds)
        first = (
            [Reading(start, self.window, bool(start.filter))] if isinstance(start, Event) else []
        )
        return first + [Reading(e, self.window, bool(e.filter), start, reach) for e in self.steps]

    @classmethod
    def after(cls, first: Event | Attribute, window: tree.Window, catalogue: Catalogue) -> Self:
        """What the builder starts with."""
        within = _A_DAY if isinstance(first, Event) else _A_WEEK
        return cls(first, _next_event([first], catalogue), within, window)

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        if isinstance(start := self.start(catalogue), Attribute):
            return self.about(start, sentence, catalogue)
        sentence.say(_("Did"))
        sentence.chip(start.name)
        window = sentence.window(self.window)
        word = sentence.select("outcome", _OUTCOMES, _("What came next"), self.word)
        steps, within = self._steps([start], sentence, catalogue)
        first, *steps = self._filtered([start, *steps], sentence, catalogue)
        if not steps:
            return sentence.functions["did"](first.name, window, filter=first.filter)
        return sentence.functions[word](first, steps[0], within, window, tuple(steps[1:]))

    @classmethod
    def suits(cls, subject: Named, catalogue: Catalogue) -> bool:
        is_date = isinstance(scale_of(subject, catalogue), ranges.Dates)
        return is_date and bool(catalogue.event_names())

    @classmethod
    def ending(
        cls, subject: Named, usual: Condition, sentence: Sentence, catalogue: Catalogue
    ) -> Condition:
        if not isinstance(usual, InSequence):
            usual = cls.after(Attribute(subject.name), None, catalogue)
        steps, within = usual._steps([], sentence, catalogue)
        with sentence.phrase(_("if the date is %(window)s")):
            sentence.slot("window")
            window = sentence.window(usual.window)
        then, *later = usual._filtered(steps, sentence, catalogue) or [usual.then]
        return cls(usual.first, then, within, window, tuple(later))

    def _steps(
        self, before: list[Event], sentence: Sentence, catalogue: Catalogue
    ) -> tuple[list[Event], tree.Duration]:
        """The controls of the later steps and the time limit. A new event starts with no filter."""
        steps = []
        with sentence.phrase(_("%(steps)s within %(limit)s")):
            sentence.slot("steps")
            for index, step in enumerate(self.steps):
                with sentence.together("clause"):
                    sentence.say(_("and then") if index else "")
                    names, label = catalogue.event_names(), _("Next event")
                    name = sentence.one_name(f"step{index}", names, label, step.name)
                    steps.append(step if name == step.name else Event(name))
                    if before or self.later:
                        sentence.removes("steps", str(index), _("Remove this step"))
            sentence.slot("limit")
            within = sentence.duration("limit", self.within)
        return steps, within

    def _filtered(
        self, events: list[Event], sentence: Sentence, catalogue: Catalogue
    ) -> list[Event]:
        """The end of its line. The events come with their filters, and as clicks have left them."""
        longer = len(self.steps) + 1 < MOST_STEPS and sentence.adds("steps", _("+ Then"))
        passing = filters.write(events, sentence, catalogue)
        kept = [
            replace(event, filter=passing[index])
            for index, event in enumerate(events)
            if not sentence.removed("steps", str(index - len(events) + len(self.steps)))
        ]
        return [*kept, _next_event(events, catalogue)] if longer else kept

    def explain(self, user: Explanation) -> None:
        if isinstance(start := self.start(user.catalogue), Event):
            say_occurrences(user, start, self.window)
        else:
            user.say_value(start)
        if not (chain := user.figures.chain(self.source(user.catalogue))):
            return
        said = {"start": chain.start.text, "deadline": chain.deadline.text}
        if not chain.steps:
            over = _("Not followed after %(start)s. The time ran out on %(deadline)s")
            waiting = _("Not followed yet after %(start)s. The time runs out on %(deadline)s")
            user.say(over if chain.is_over else waiting, said)
            return
        for step, moment in zip(self.steps, chain.steps, strict=True):
            said |= {"event": step.name, "when": moment.text}
            user.say(_("After %(start)s came “%(event)s” on %(when)s"), said, step, moment.day)
            said["start"] = moment.text


class FollowedBy(InSequence):
    word, followed = "followed_by", True
    comparison = _("is followed by")


class NotFollowedBy(InSequence):
    word, followed = "not_followed_by", False
    comparison = _("is not followed by")


def _next_event(earlier: Sequence[Named], catalogue: Catalogue) -> Event:
    """The first that is not a step yet, if there is one."""
    used = {name_key(each.name) for each in earlier}
    names = catalogue.event_names() or [earlier[-1].name]
    return Event(next((name for name in names if name_key(name) not in used), names[0]))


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
