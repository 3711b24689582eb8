"""A query as a tree. Nodes are equal when they say the same, wherever they stood in the text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum


@dataclass(frozen=True)
class Condition:
    position: int = field(default=0, compare=False, kw_only=True)


@dataclass(frozen=True)
class Everyone(Condition):
    pass


@dataclass(frozen=True)
class Named(Condition):
    """A condition on one thing of the catalogue. `refers_to` says which kind of thing."""

    name: str
    refers_to = ""


@dataclass(frozen=True)
class HasTag(Named):
    refers_to = "tag"


@dataclass(frozen=True)
class InSegment(Named):
    refers_to = "segment"


class InSnapshot(Named):
    refers_to, part = "snapshot", 1


class InHoldout(InSnapshot):
    part = 2


class Suppressed(Condition):
    """Users with any suppressing tag. It has no text: only the program asks for it."""


@dataclass(frozen=True)
class Stored(Condition):
    """One stored bitmap, such as the users in an export's file. It has no text either."""

    target: int
    part: int


@dataclass(frozen=True)
class HasValue(Named):
    """`city = Paris`, `city IN (Paris, Lyon)` or, inverted and with one value, `city != Paris`."""

    values: tuple[str, ...]
    inverted: bool = False
    refers_to = "attribute"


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
class Only(Condition):
    tags: tuple[HasTag, ...]


@dataclass(frozen=True)
class DayRange:
    """Each end is a day or a month, such as `2024-03` or `today-30`."""

    start: str
    end: str


@dataclass(frozen=True)
class LastDays:
    days: int


Window = DayRange | LastDays | None  # None is all time.


@dataclass(frozen=True)
class OnEvent(Named):
    window: Window = None
    refers_to = "event"


class Did(OnEvent):
    pass


class First(OnEvent):
    pass


class Latest(OnEvent):
    pass


@dataclass(frozen=True)
class Measured(OnEvent):
    test: Test = Test(Comparison.AT_LEAST, ("1",))


class Days(Measured):
    pass


class Streak(Measured):
    pass


# The conditions that are written as functions, by the shape of their arguments.
SAVED: dict[str, type[Named]] = {"segment": InSegment, "snapshot": InSnapshot, "holdout": InHoldout}
HAPPENED: dict[str, type[OnEvent]] = {"did": Did, "first": First, "latest": Latest}
MEASURED: dict[str, type[Measured]] = {"days": Days, "streak": Streak}


@dataclass(frozen=True)
class Not:
    query: "Query"


class Joiner(StrEnum):
    """From the loosest binding to the tightest."""

    OR = "OR"
    XOR = "XOR"
    AND = "AND"


@dataclass(frozen=True)
class Group:
    joiner: Joiner
    queries: tuple["Query", ...]


@dataclass(frozen=True)
class AtLeast:
    count: int
    queries: tuple["Query", ...]


Query = Condition | Not | Group | AtLeast


def joined(joiner: Joiner, queries: list[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Group(joiner, tuple(queries))


def without(query: Query, other: Query) -> Query:
    return Group(Joiner.AND, (query, Not(other)))


def exportable(query: Query) -> Query:
    return without(query, Suppressed())


def conditions(query: Query) -> Iterator[Condition]:
    """Left to right, without their NOT."""
    if isinstance(query, Not):
        yield from conditions(query.query)
    elif isinstance(query, Group | AtLeast):
        for part in query.queries:
            yield from conditions(part)
    else:
        yield query


def named(query: Query) -> Iterator[Named]:
    for condition in conditions(query):
        if isinstance(condition, Only):
            yield from condition.tags
        elif isinstance(condition, Named):
            yield condition


def replaced(query: Query, instead: Callable[[Condition], Query]) -> Query:
    if isinstance(query, Not):
        return Not(replaced(query.query, instead))
    if isinstance(query, Group | AtLeast):
        return replace(query, queries=tuple(replaced(part, instead) for part in query.queries))
    return instead(query)


def renamed(query: Query, new_name: Callable[[Named], str]) -> Query:
    def rename(condition: Condition) -> Condition:
        if isinstance(condition, Only):
            return Only(tuple(HasTag(new_name(tag)) for tag in condition.tags))
        if isinstance(condition, Named):
            return replace(condition, name=new_name(condition))
        return condition

    return replaced(query, rename)
