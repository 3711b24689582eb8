"""A query as a tree. Nodes are equal when they say the same, wherever they stood in the text.

These are the nodes that the grammar spells itself. Functions are in `tags.query.functions`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from functools import partial
from typing import Any, ClassVar


class Polarity(Enum):
    """What a node does to the users of what it holds or names. Its value says if it negates."""

    SAME = (False,)  # It lets them in, as AND and OR do.
    OPPOSITE = (True,)  # It keeps them out, as NOT does.
    MIXED = (False, True)  # It may do either, as XOR does.


class Query:
    @property
    def polarity(self) -> Polarity:
        return Polarity.OPPOSITE if getattr(self, "inverted", False) else Polarity.SAME

    @property
    def parts(self) -> tuple["Query", ...]:
        """The queries directly inside it."""
        return ()

    def with_parts(self, parts: Sequence["Query"]) -> "Query":
        return self


@dataclass(frozen=True)
class Condition(Query):
    """One line of the builder."""

    position: int = field(default=0, compare=False, kw_only=True)
    reads_group: ClassVar[bool] = False  # Whether the other tags in its tags' groups matter too.

    def names(self) -> Sequence["Named"]:
        return ()

    def signed_events(self) -> Sequence[tuple["Event", bool]]:
        """Those that it names, and whether each counts against its own `polarity`."""
        return [(named, False) for named in self.names() if isinstance(named, Event)]

    def segments(self) -> list[str]:
        return [named.name for named in self.names() if named.refers_to == "segment"]

    def renamed(self, new_name: Callable[["Named"], str]) -> "Condition":
        return self

    def refiltered(self, instead: Callable[["Event", "Condition"], Query]) -> "Condition":
        """With each comparison in the filters of its events replaced."""
        return self

    def relisted(self, change: Callable[[Sequence[str]], Sequence[str]]) -> "Condition":
        """With its list of values or names changed."""
        raise TypeError(self)


class Call(Query, ABC):
    """What the printer and the compiler need of a function. `tags.query.spec` has the rest."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def compile(self, compiler: Any) -> Any: ...


class Everyone(Condition):
    pass


@dataclass(frozen=True)
class Suppressed(Condition):
    """Users with any suppressing tag. It has no text: only the program asks for it."""

    channel: str = ""  # Its key. Tags of other channels then do not count.


@dataclass(frozen=True)
class Stored(Condition):
    """One stored bitmap, such as the users in an export's file. It has no text either."""

    target: int
    part: int


@dataclass(frozen=True)
class Named(Condition):
    """A condition on one tag, attribute, event, snapshot or segment, as `refers_to` says."""

    name: str
    refers_to: ClassVar[str]

    def names(self) -> Sequence["Named"]:
        return (self,)

    def renamed(self, new_name: Callable[["Named"], str]) -> Condition:
        return replace(self, name=new_name(self))


class HasTag(Named):
    refers_to = "tag"


class Attribute(Named):
    """An attribute as a function's argument. It is no condition by itself."""

    refers_to = "attribute"


class Property(Named):
    """The `amount` of `purchase.amount`. It is no condition by itself."""

    refers_to = "property"


@dataclass(frozen=True)
class Event(Named):
    """`purchase` or `purchase[amount > 50]`, as a function's argument or as the function itself.

    A filter is made of the nodes that compare attributes, but its names are this event's
    properties. So it is not among `parts`, and nothing that walks a query enters it.
    """

    filter: Query | None = field(default=None, kw_only=True)
    refers_to = "event"

    def properties(self) -> list[Named]:
        return list(named(self.filter)) if self.filter else []

    def refiltered(self, instead: Callable[["Event", Condition], Query]) -> Condition:
        return replace(self, filter=self.filter and replaced(self.filter, partial(instead, self)))


@dataclass(frozen=True)
class EventProperty(Event):
    """`purchase.amount`, or `purchase[channel = web].amount`."""

    of: Property = field(kw_only=True)

    def properties(self) -> list[Named]:
        return [*super().properties(), self.of]


@dataclass(frozen=True)
class HasValue(Named):
    """`city = Paris`, `city IN (Paris, Lyon)` or, inverted and with one value, `city != Paris`."""

    values: tuple[str, ...]
    inverted: bool = False
    refers_to = "attribute"

    def relisted(self, change: Callable[[Sequence[str]], Sequence[str]]) -> Condition:
        return replace(self, values=tuple(change(self.values)))


@dataclass(frozen=True)
class IsSet(Named):
    inverted: bool = False
    refers_to = "attribute"


class Comparison(StrEnum):
    EQUAL = "="
    UNEQUAL = "!="
    BELOW = "<"
    AT_MOST = "<="
    ABOVE = ">"
    AT_LEAST = ">="
    BETWEEN = "BETWEEN"


@dataclass(frozen=True)
class Test:
    """A comparison with a value, or between two, as they were written."""

    comparison: Comparison
    values: tuple[str, ...]


@dataclass(frozen=True)
class InRange(Named):
    """`age >= 18`. For = and != see `HasValue`: only the attribute says if they mean a number."""

    test: Test
    refers_to = "attribute"


@dataclass(frozen=True)
class DayRange:
    """Each end is a day or a month, such as `2024-03` or `today-30`."""

    start: str
    end: str


@dataclass(frozen=True)
class LastDays:
    days: int


@dataclass(frozen=True)
class NextDays:
    """Today is the first of them."""

    days: int


class Unit(StrEnum):
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"


@dataclass(frozen=True)
class Duration:
    count: int
    unit: Unit

    @property
    def milliseconds(self) -> int:
        return self.count * 60_000 * {Unit.MINUTE: 1, Unit.HOUR: 60, Unit.DAY: 1440}[self.unit]


@dataclass(frozen=True)
class LastTime:
    """The minutes or hours up to now."""

    length: Duration


Window = DayRange | LastDays | NextDays | LastTime | None  # None is all time.


@dataclass(frozen=True)
class Not(Query):
    query: Query
    polarity = Polarity.OPPOSITE

    @property
    def parts(self) -> tuple[Query, ...]:
        return (self.query,)

    def with_parts(self, parts: Sequence[Query]) -> Query:
        return Not(*parts)


@dataclass(frozen=True)
class PublicOnly(Query):
    """The query, which the compiler refuses if it names a private attribute. It has no text."""

    query: Query

    @property
    def parts(self) -> tuple[Query, ...]:
        return (self.query,)

    def with_parts(self, parts: Sequence[Query]) -> Query:
        return PublicOnly(*parts)


class TextTest(StrEnum):
    IS = "is"
    CONTAINS = "contains"
    STARTS = "starts"
    ENDS = "ends"


class Joiner(StrEnum):
    """From the loosest binding to the tightest."""

    OR = "OR"
    XOR = "XOR"
    AND = "AND"


@dataclass(frozen=True)
class Group(Query):
    joiner: Joiner
    queries: tuple[Query, ...]

    @property
    def polarity(self) -> Polarity:
        return Polarity.MIXED if self.joiner is Joiner.XOR else Polarity.SAME

    @property
    def parts(self) -> tuple[Query, ...]:
        return self.queries

    def with_parts(self, parts: Sequence[Query]) -> Query:
        return Group(self.joiner, tuple(parts))


def joined(joiner: Joiner, queries: Sequence[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Group(joiner, tuple(queries))


def both(query: Query, other: Query) -> Query:
    return Group(Joiner.AND, (query, other))


def without(query: Query, other: Query) -> Query:
    return both(query, Not(other))


def exportable(query: Query, channel: str = "") -> Query:
    return without(query, Suppressed(channel))


def conditions(query: Query) -> Iterator[Condition]:
    """Left to right, without their NOT."""
    if isinstance(query, Condition):
        yield query
    for part in query.parts:
        yield from conditions(part)


def signed(query: Query, signs: Sequence[bool] = (False,)) -> Iterator[tuple[Condition, bool]]:
    """Each condition, and whether it is negated. One that counts both ways comes twice."""
    if (polarity := query.polarity) is not Polarity.SAME:
        signs = sorted({sign != negates for sign in signs for negates in polarity.value})
    if isinstance(query, Condition):
        for sign in signs:
            yield query, sign
    for part in query.parts:
        yield from signed(part, signs)


def signed_filters(condition: Condition, negated: bool) -> Iterator[tuple[Event, Condition, bool]]:
    """As `signed`, for the comparisons in the filters of a condition that it gave."""
    for event, against in condition.signed_events():
        for each, sign in signed(event.filter, (negated != against,)) if event.filter else ():
            yield event, each, sign


def named(query: Query) -> Iterator[Named]:
    return (each for condition in conditions(query) for each in condition.names())


def events(query: Query) -> Iterator[Event]:
    return (each for each in named(query) if isinstance(each, Event))


def replaced(query: Query, instead: Callable[[Condition], Query]) -> Query:
    query = query.with_parts([replaced(part, instead) for part in query.parts])
    return instead(query) if isinstance(query, Condition) else query


def renamed(query: Query, new_name: Callable[[Named], str]) -> Query:
    return replaced(query, lambda condition: condition.renamed(new_name))
