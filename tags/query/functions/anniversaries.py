"""`anniversary(birthday, next 7 days)`: a date's month and day, whatever its year."""

from calendar import isleap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from tags.bitmaps import planes
from tags.query import ranges, tree, values
from tags.query.circuit import NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions.predicates import Predicate, scale_of
from tags.query.sentences import Sentence
from tags.query.spec import NAME, WINDOW, Explanation
from tags.query.tree import Attribute, Condition, Named, Polarity

_USAGE = _("Say on which days, as in anniversary(birthday, next 7 days).")
_FIRST_WHOLE = planes.FIRST_PLANE + 4 * planes.DECIMALS
_LEAP_YEAR, _COMMON_YEAR = 2000, 2001


@dataclass(frozen=True)
class Anniversary(Predicate, Named):
    window: tree.Window

    word, refers_to, comparison = "anniversary", "attribute", _("has its anniversary")
    arguments = (NAME, WINDOW._replace(missing=_USAGE))
    polarity, points_at_name = Polarity.SAME, True
    not_compared = _("%(word)s(…) is yes or no, so it takes no comparison.")

    def compile(self, compiler: Compiler) -> Wire:
        catalogue, circuit = compiler.catalogue, compiler.circuit
        if not isinstance(catalogue.type(self).scale, ranges.Dates):
            message = _("anniversary(…) takes a date. Convert “%(name)s” to one on its page.")
            raise QueryError(message, self.position, name=self.name)
        if isinstance(self.window, tree.LastTime):
            raise QueryError(_USAGE, self.position)
        wanted = _month_days(*values.window_span(self.window, catalogue.today(), self.position))
        parts = catalogue.parts(catalogue.target(self))

        def load(part: int) -> Wire:
            return compiler.load(self, part) if part in parts else NOBODY

        # A date is a sign and a distance from 1970, which these planes bound.
        distance = [load(part) for part in range(_FIRST_WHOLE, max(parts, default=0) + 1)]
        before, reach = load(planes.SIGN), 1 << len(distance)
        runs = list(_runs(wanted, ranges.EPOCH - reach, ranges.EPOCH + reach))
        later = circuit.in_runs(distance, runs)
        earlier = circuit.in_runs(distance, [(-b, -a) for a, b in runs]) if before else NOBODY
        return circuit.both(load(0), circuit.choose(before, earlier, later))

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        return self.about(Attribute(self.name), sentence, catalogue)

    @classmethod
    def suits(cls, subject: Named, catalogue: Catalogue) -> bool:
        return isinstance(scale_of(subject, catalogue), ranges.Dates)

    @classmethod
    def ending(
        cls, subject: Named, usual: Condition, sentence: Sentence, catalogue: Catalogue
    ) -> Condition:
        window = usual.window if isinstance(usual, Anniversary) else tree.NextDays(7)
        return cls(subject.name, sentence.window(window, of_days=True))

    def explain(self, user: Explanation) -> None:
        user.say_value(self)


def _month_days(first: int, last: int) -> set[tuple[int, int]]:
    """Those that are celebrated on these days."""
    first, found = max(first, 1), set()
    for day in map(date.fromordinal, range(first, min(last, first + 366, values.ALL_TIME[1]) + 1)):
        found.add((day.month, day.day))
        if (day.month, day.day) == (2, 28) and not isleap(day.year):
            found.add((2, 29))
    return found


def _runs(wanted: set[tuple[int, int]], first: int, last: int) -> Iterator[tuple[int, int]]:
    """The first and last of each run of such days in these days' years, counted from 1970."""
    in_year = {}
    for year in (_LEAP_YEAR, _COMMON_YEAR):
        new_year = date(year, 1, 1).toordinal()
        days = map(date.fromordinal, range(new_year, new_year + 365 + isleap(year)))
        in_year[isleap(year)] = values.runs(
            n for n, day in enumerate(days) if (day.month, day.day) in wanted
        )
    start, end = date.fromordinal(max(first, 1)), date.fromordinal(min(last, values.ALL_TIME[1]))
    for year in range(start.year, end.year + 1):
        new_year = date(year, 1, 1).toordinal() - ranges.EPOCH
        yield from ((new_year + run[0], new_year + run[-1]) for run in in_year[isleap(year)])
