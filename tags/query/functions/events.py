"""`did`, `first`, `latest`, `days` and `streak`: conditions on the days of an event."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache, reduce
from typing import ClassVar

from tags.bitmaps.periods import Calendar
from tags.query import ranges, tree, values
from tags.query.circuit import EVERYBODY, NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import gettext_noop as _
from tags.query.errors import ngettext
from tags.query.program import Source
from tags.query.sentences import Sentence
from tags.query.spec import NAME, TEST, WINDOW, Argument, Explanation, Function, Menu, Offer
from tags.query.tree import Condition, Named, Polarity

_NOT_A_COUNT = _("%(word)s(…) is a number of days. Compare it, as in %(word)s(…) >= 3.")
_ANY = tree.Test(tree.Comparison.AT_LEAST, ("1",))
_calendar = lru_cache(maxsize=64)(Calendar)


class EventDays:
    """One event in one circuit. Only days that have users cost anything."""

    def __init__(self, compiler: Compiler, target: int) -> None:
        self.circuit, self._target = compiler.circuit, target
        self.calendar = _calendar(frozenset(compiler.catalogue.parts(target)))
        self.did, self.tally = cache(self._did), cache(self._tally)

    def load(self, days: Iterable[int]) -> Iterator[Wire]:
        return (self.circuit.load(Source(self._target, day)) for day in days)

    def _did(self, first: int, last: int) -> Wire:
        return self.circuit.any_of(self.load(self.calendar.cover(first, last)))

    def _tally(self, first: int, last: int) -> list[Wire]:
        return self.circuit.tally(self.load(self.calendar.between(first, last)))


@dataclass(frozen=True)
class OnEvent(Function, Named):
    """A function of an event and a window. The builder lists the `verb` of each to choose from."""

    window: tree.Window = None

    verb: ClassVar[str]
    arguments: ClassVar[tuple[Argument, ...]] = (NAME, WINDOW)
    menu: ClassVar[Menu | None] = None
    refers_to, points_at_name, polarity = "event", True, Polarity.MIXED
    not_compared = _("%(word)s(…) is yes or no. To compare, use days(…) or streak(…).")

    @abstractmethod
    def within(self, event: EventDays, first: int, last: int) -> Wire:
        """Its users, given the first and the last day of the window."""

    def compile(self, compiler: Compiler) -> Wire:
        event = compiler.once(EventDays, compiler.catalogue.target(self))
        today = compiler.catalogue.today()
        return self.within(event, *values.window_span(self.window, today, self.position))

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        family = {f.word: f for f in sentence.functions if issubclass(f, OnEvent)}
        verbs = {word: function.verb for word, function in family.items()}
        function = family[sentence.select("verb", verbs, _("What to ask"), self.word)]
        sentence.chip(self.name)
        window = sentence.window(self.window)
        if not issubclass(function, Measured):
            return function(self.name, window)
        with sentence.together():
            test = sentence.count(self.test if isinstance(self, Measured) else _ANY)
            sentence.say(function.unit)
        return function(self.name, window, test)

    def explain(self, user: Explanation) -> None:
        if ever := user.days(self):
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


class First(OnEvent):
    word, verb = "first", _("First did")

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        return event.circuit.both(event.did(first, last), ~event.did(values.ALL_TIME[0], first - 1))

    def explain_days(self, user: Explanation, ever: list[date]) -> None:
        user.say(_("First did it on %s"), ever[0], self, ever[0])


class Latest(OnEvent):
    word, verb = "latest", _("Last did")

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        return event.circuit.both(event.did(first, last), ~event.did(last + 1, values.ALL_TIME[1]))

    def explain_days(self, user: Explanation, ever: list[date]) -> None:
        user.say(_("Last did it on %s"), ever[-1], self, ever[-1])


@dataclass(frozen=True)
class Measured(OnEvent):
    """A number for each user, which is 0 for those who never did the event, and a test of it."""

    test: tree.Test = _ANY

    arguments = (NAME, WINDOW, TEST._replace(missing=_NOT_A_COUNT))
    not_compared = ""
    unit: ClassVar[str] = ""  # Words after the number.

    @abstractmethod
    def reaching(self, event: EventDays, first: int, last: int, least: int) -> Wire:
        """Those whose number is `least` or more, which is at least 2."""

    def within(self, event: EventDays, first: int, last: int) -> Wire:
        def reaching(least: int) -> Wire:
            if least <= 1:
                return event.did(first, last) if least == 1 else EVERYBODY
            return self.reaching(event, first, last, least)

        edges = ranges.number_edges(self.test, self.position, unit=1)
        return ranges.passing(event.circuit, self.test.comparison, edges, reaching)


class Days(Measured):
    word, verb = "days", _("Number of days with")

    def reaching(self, event: EventDays, first: int, last: int, least: int) -> Wire:
        return event.circuit.at_least(event.tally(first, last), least)


class Streak(Measured):
    word, verb, unit = "streak", _("Longest streak of"), _("days in a row")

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
