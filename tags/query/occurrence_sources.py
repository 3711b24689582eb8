"""Conditions on occurrences as a program loads them: names are IDs, and numbers are exact.

Each source is a bitmap that the store works out. What holds for all of them:

- A day is an ordinal, a length of time is in milliseconds, and a number property's value is in
  billionths. A property is the `name_key` of its name.
- A user's day that is known without any occurrence counts as one occurrence, at its local midnight,
  with no properties and no time of day.
- Programs are remembered for a day, so they hold no moment. Whoever reads them supplies *now*, once
  for the whole program.
- A source may have retired users, since a program's results are cut down to all users.
"""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from tags.query.tree import Joiner, TextTest

# Filters. Each is true or false of one occurrence. One that lacks the property fails the first
# four, and so passes their `Not`.


@dataclass(frozen=True)
class Has:
    property: str


@dataclass(frozen=True)
class NumberBetween:
    """The ends are included, and None is no end. They may lie beyond any stored number."""

    property: str
    low: int | None
    high: int | None


@dataclass(frozen=True)
class NumberAmong:
    property: str
    numbers: tuple[int, ...]  # Ascending. There may be none.


@dataclass(frozen=True)
class TextPasses:
    """The `name_key` of its text passes the test with one of `keys`, as in a `TextSource`."""

    property: str
    test: TextTest
    keys: tuple[str, ...]  # None is empty. Only IS has other than one, and it may have none.


@dataclass(frozen=True)
class Not:
    filter: "Filter"


@dataclass(frozen=True)
class Joined:
    """XOR is an odd number of them. An AND of none is true."""

    joiner: Joiner
    filters: tuple["Filter", ...]


Filter = Has | NumberBetween | NumberAmong | TextPasses | Not | Joined


@dataclass(frozen=True)
class Moments:
    """Those with `now - after < moment <= now - until`. None is no end."""

    after: int | None
    until: int | None


@dataclass(frozen=True)
class Selection:
    """An event's occurrences that lie on one of `days` and in `moments`, and pass the filter."""

    target: int
    days: tuple[int, ...]  # Ascending, and only such as have users. There may be none.
    filter: Filter | None = None
    moments: Moments | None = None


class Kind(StrEnum):
    TIMES = "times"  # How many occurrences.
    DAYS = "days"  # On how many different days.
    STREAK = "streak"  # On how many consecutive days, at the most.
    DISTINCT = "distinct"  # How many different values. Texts differ if their `name_key`s do.
    SUM = "sum"  # In billionths, as are the next three. It may pass 64 bits.
    AVG = "avg"  # The exact fraction, over the occurrences that have the property.
    MIN = "min"
    MAX = "max"

    @property
    def counts(self) -> bool:
        """Whether it is a whole number from 0 up, and not in billionths."""
        return self in (Kind.TIMES, Kind.DAYS, Kind.STREAK, Kind.DISTINCT)

    @property
    def none_is_zero(self) -> bool:
        return self.counts or self is Kind.SUM


@dataclass(frozen=True)
class Measure:
    """A number for each user, from their selected occurrences.

    If `kind.none_is_zero`, it **measures** the users with a selected occurrence, even one without
    the property, and all others have 0. Otherwise it measures those with a selected occurrence that
    has the property, and the others have no value.
    """

    kind: Kind
    selection: Selection
    property: str | None = None  # None for TIMES, DAYS and STREAK. Only DISTINCT takes text.


@dataclass(frozen=True)
class Planes:
    """A number or date attribute, laid out as `tags.bitmaps.planes` says."""

    target: int
    parts: tuple[int, ...]  # Those that have users, ascending.


@dataclass(frozen=True)
class Dates:
    """For each user whose date is from `first` to `last`, its midnight, if that is in `moments`.

    It has no time of day.
    """

    planes: Planes
    first: int
    last: int
    moments: Moments | None = None

    @property
    def target(self) -> int:
        return self.planes.target


@dataclass(frozen=True)
class MeasureSource:
    """The measured users whose number is from `low` to `high`, where None is no end.

    Only for AVG can an end be a `Fraction`, or be left out by `strict`. Where none is 0, the range
    never holds 0. `did` is TIMES from 1 up.
    """

    measure: Measure
    low: int | Fraction | None
    high: int | Fraction | None
    strict: bool = False

    @property
    def target(self) -> int:
        return self.measure.selection.target

    def holds(self, number: int | Fraction) -> bool:
        if self.strict and number in (self.low, self.high):
            return False
        return (self.low is None or self.low <= number) and (
            self.high is None or number <= self.high
        )


@dataclass(frozen=True)
class SequenceSource:
    """The users with an A of `first` that is followed by a B of `then` or, if not `followed`, with
    an A that is not and whose deadline is before now.

    An A's deadline is `within` after it. If it has no time of day and `days` is not 0, it is the
    local midnight so many days later, which differs only across a clock change.

    A B follows an A if `A < B <= deadline`. It also does if they lie on one day, either has no time
    of day, they are not of the same event, and `B <= deadline`. `then` has every day that can hold
    such a B.

    With `later`, an A is followed only if each of those also has an occurrence, which follows the
    A, the B and each one before it, by the A's deadline.
    """

    first: Selection | Dates
    then: Selection
    within: int
    days: int  # The same length, if it was written in days.
    followed: bool
    later: tuple[Selection, ...] = ()

    @property
    def steps(self) -> tuple[Selection, ...]:
        return (self.then, *self.later)

    @property
    def target(self) -> int:
        return self.then.target


# What a stored program may hold, by these names.
STORED = (
    *(Has, NumberBetween, NumberAmong, TextPasses, Not, Joined, Joiner, Moments, Selection),
    *(Kind, Measure, Planes, Dates, MeasureSource, SequenceSource),
)
