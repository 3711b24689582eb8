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


Query = Condition | Not | Group


def joined(joiner: Joiner, queries: list[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Group(joiner, tuple(queries))


def conditions(query: Query) -> Iterator[Condition]:
    """Left to right, without their NOT."""
    if isinstance(query, Not):
        yield from conditions(query.query)
    elif isinstance(query, Group):
        for part in query.queries:
            yield from conditions(part)
    else:
        yield query


def named(query: Query) -> Iterator[Named]:
    return (condition for condition in conditions(query) if isinstance(condition, Named))


def renamed(query: Query, new_name: Callable[[Named], str]) -> Query:
    if isinstance(query, Not):
        return Not(renamed(query.query, new_name))
    if isinstance(query, Group):
        return Group(query.joiner, tuple(renamed(part, new_name) for part in query.queries))
    return replace(query, name=new_name(query)) if isinstance(query, Named) else query
