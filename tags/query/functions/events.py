"""`did`, `first`, `latest`, `days` and `streak`: conditions on the days of an event."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, reduce
from typing import ClassVar

from tags.bitmaps.periods import TAIL
from tags.query import ranges, tree, values
from tags.query.circuit import EVERYBODY, NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import gettext_noop as _
from tags.query.errors import ngettext
from tags.query.functions import selections
from tags.query.functions.measures import InWindow, Measure, say_none, with_any
from tags.query.functions.selections import calendar_of as _calendar
from tags.query.names import GIFT, name_key
from tags.query.occurrence_sources import Kind, Moments
from tags.query.program import Source
from tags.query.sentences import Sentence
from tags.query.spec import EVENT, TEST, WINDOW, Explanation, Menu, Offer
from tags.query.tree import Condition, Polarity

_NOT_A_COUNT = _("%(word)s(…) is a number of days. Compare it, as in %(word)s(…) >= 3.")


class EventDays:
    """One event in one circuit. Only days that have users cost anything."""

    def __init__(self, compiler: Compiler, target: int) -> None:
        self.circuit, self._target = compiler.circuit, target
        self.calendar = _calendar(frozenset(compiler.catalogue.parts(target)))
        self.did, self.tally = cache(self._did), cache(self._tally)

    def load(self, days: Iterable[int]) -> Iterator[Wire]:
        return (self._with_tails([day], day, day) for day in days)

    def _did(self, first: int, last: int) -> Wire:
        return self._with_tails(self.calendar.cover(first, last), first, last)

    def _with_tails(self, parts: Iterable[int], first: int, last: int) -> Wire:
        tails = [TAIL + day for day in self.calendar.tailed if first <= day <= last]
        return self.circuit.union(Source(self._target, part) for part in (*parts, *tails))

    def _tally(self, first: int, last: int) -> list[Wire]:
        return self.circuit.tally(self.load(self.calendar.between(first, last)))


class OnEvent(InWindow):
    """What an event's days can answer."""

    not_compared = _("%(word)s(…) is yes or no. To compare, use days(…) or streak(…).")

    @property
    def needs_occurrences(self) -> bool:
        withdrawable = name_key(self.name) == GIFT  # Its days keep a refunded one until the fold.
        return withdrawable or bool(self.filter) or isinstance(self.window, tree.LastTime)

    @abstractmethod
    def from_occurrences(self, compiler: Compiler) -> Wire: ...

    @abstractmethod
    def within(self, event: EventDays, first: int, last: int) -> Wire:
        """Its users, given the first and the last day of the window."""

    def compile(self, compiler: Compiler) -> Wire:
        if self.needs_occurrences:
            return self.from_occurrences(compiler)
        event = compiler.once(EventDays, compiler.catalogue.target(self))
        today = compiler.catalogue.today()
        return self.within(event, *values.window_span(self.window, today, self.position))

    def explain(self, user: Explanation) -> None:
        if self.needs_occurrences:
            super().explain(user)
        elif ever := user.days(self):
            self.explain_days(user, ever)
        else:
            user.say(_("Never did it"))

    def days_inside(self, user: Explanation, ever: list[date]) -> list[date]:
        """Those in the window. If there are none, it says so."""
        first, last = values.window_span(self.window, user.today, 0)
        if not (inside := [day for day in ever if first <= day.toordinal() <= last]):
            user.say(_("On no day of the window. Last did it on %s"), ever[-1], self, ever[-1])
        return inside

    def explain_days(self, user: Explanation, ever: list[date]) -> None:
        """For a user who did the event on these days, of which there is at least one."""
        if inside := self.days_inside(user, ever):
            n = len(inside)
            words = ngettext("On %(count)s day, %(day)s", "On %(count)s days, latest on %(day)s", n)
            user.say(words, {"count": n, "day": inside[-1]}, self, inside[-1])


class Did(OnEvent):
    word, verb, polarity = "did", _("Did"), Polarity.SAME
    menu = Menu(_("Events"), "event", lambda row: Offer(row.name, Did(row.name, tree.LastDays(30))))

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        return event.did(first, last)

    def from_occurrences(self, compiler: Compiler) -> Wire:
        return with_any(compiler.circuit, self.selection(compiler.catalogue))

    def ending(self, usual: Condition, sentence: Sentence, catalogue: Catalogue) -> Condition:
        if not sentence.adds("steps", _("+ Then")):
            return self
        first = tree.Event(self.name, filter=self.filter)
        return sentence.functions["followed_by"].after(first, self.window, catalogue)


class AtAnEnd(OnEvent):
    """In the window, and never on one side of it."""

    polarity = Polarity.MIXED
    end: ClassVar[int]  # Its place among a user's days or occurrences.
    at_end: ClassVar[str]  # How Why says when that was.

    @abstractmethod
    def beyond(
        self, span: values.Span, moments: Moments | None
    ) -> tuple[values.Span, Moments | None]:
        """That side, given the window."""

    def from_occurrences(self, compiler: Compiler) -> Wire:
        catalogue, circuit = compiler.catalogue, compiler.circuit
        span = values.window_span(self.window, catalogue.today(), self.position)
        side = self.beyond(span, selections.moments(self.window))
        if self.filter:
            selections.require_detail(catalogue, self, side[0])
        beyond = with_any(circuit, selections.on_days(catalogue, self, *side))
        return circuit.both(with_any(circuit, self.selection(catalogue)), ~beyond)

    def explain(self, user: Explanation) -> None:
        if not self.needs_occurrences:
            super().explain(user)
        elif found := user.figures.occurred(selections.ever(user.catalogue, self)):
            moment = (found.first, found.last)[self.end]
            user.say(self.at_end, moment.text, self, moment.day)
        else:
            say_none(user, self)

    def explain_days(self, user: Explanation, ever: list[date]) -> None:
        user.say(self.at_end, ever[self.end], self, ever[self.end])


class First(AtAnEnd):
    word, verb = "first", _("First did")
    end, at_end = 0, _("First did it on %s")

    def beyond(
        self, span: values.Span, moments: Moments | None
    ) -> tuple[values.Span, Moments | None]:
        if moments:
            return (values.ALL_TIME[0], span[1]), Moments(None, moments.after)
        return (values.ALL_TIME[0], span[0] - 1), None

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        return event.circuit.both(event.did(first, last), ~event.did(values.ALL_TIME[0], first - 1))


class Latest(AtAnEnd):
    word, verb = "latest", _("Last did")
    end, at_end = -1, _("Last did it on %s")

    def beyond(
        self, span: values.Span, moments: Moments | None
    ) -> tuple[values.Span, Moments | None]:
        if moments:
            return (span[1], values.ALL_TIME[1]), Moments(moments.until, None)
        return (span[1] + 1, values.ALL_TIME[1]), None

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        return event.circuit.both(event.did(first, last), ~event.did(last + 1, values.ALL_TIME[1]))


@dataclass(frozen=True)
class Measured(OnEvent, Measure):
    """A number of days, which is 0 for those who never did the event, and a test of it."""

    arguments = (EVENT, WINDOW, TEST._replace(missing=_NOT_A_COUNT))
    not_compared = ""

    @abstractmethod
    def reaching(self, event: EventDays, first: int, last: int, least: int) -> Wire:
        """Those whose number is `least` or more, which is at least 2."""

    def from_occurrences(self, compiler: Compiler) -> Wire:
        return Measure.compile(self, compiler)

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        def reaching(least: int) -> Wire:
            if least <= 1:
                return event.did(first, last) if least == 1 else EVERYBODY
            return self.reaching(event, first, last, least)

        edges = ranges.number_edges(self.test, self.position, unit=1)
        return ranges.passing(event.circuit, self.test.comparison, edges, reaching)


class Days(Measured):
    word, kind, verb = "days", Kind.DAYS, _("Number of days with")
    figure = _("Number of days: %s")

    def reaching(self, event: EventDays, first: int, last: int, least: int) -> Wire:
        return event.circuit.at_least(event.tally(first, last), least)


class Streak(Measured):
    word, kind, verb, unit = "streak", Kind.STREAK, _("Longest streak of"), _("days in a row")
    figure = _("Most days in a row: %s")

    def reaching(self, event: EventDays, first: int, last: int, least: int) -> Wire:
        runs = values.runs(event.calendar.between(first, last))
        found = (event.circuit.in_a_row(list(event.load(run)), least) for run in runs)
        return reduce(event.circuit.either, found, NOBODY)

    def explain_days(self, user: Explanation, ever: list[date]) -> None:
        if inside := self.days_inside(user, ever):
            runs = values.runs(map(date.toordinal, inside))
            run = max(reversed(runs), key=len)  # The latest of equals.
            first, last = date.fromordinal(run[0]), date.fromordinal(run[-1])
            if len(run) == 1:
                user.say(_("Longest streak 1 day, on %s"), last, self, last)
            else:
                words = _("Longest streak %(count)s days, from %(first)s to %(last)s")
                user.say(words, {"count": len(run), "first": first, "last": last}, self, last)
