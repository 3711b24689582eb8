"""A query as the builder shows it. Unlike a tree, it can hold groups that are still empty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any

from tags.query import tree
from tags.query.functions import AtLeast
from tags.query.names import name_key
from tags.query.parser import parse
from tags.query.printer import to_text
from tags.query.tree import Joiner, Query


class Mode(StrEnum):
    ALL = "all"
    ANY = "any"
    NONE = "none"
    ODD = "odd"
    SOME = "some"  # At least the block's `least`.


Path = tuple[int, ...]

_JOINERS = {Mode.ALL: Joiner.AND, Mode.ANY: Joiner.OR, Mode.NONE: Joiner.OR, Mode.ODD: Joiner.XOR}
_MODES = {Joiner.AND: Mode.ALL, Joiner.OR: Mode.ANY, Joiner.XOR: Mode.ODD}


@dataclass
class Row:
    condition: tree.Condition
    negated: bool = False

    def query(self) -> Query:
        match self.condition:
            case tree.HasValue(values=(_,)) | tree.IsSet() if self.negated:
                return replace(self.condition, inverted=True)
        return tree.Not(self.condition) if self.negated else self.condition


@dataclass
class Block:
    mode: Mode = Mode.ALL
    items: list["Row | Block"] = field(default_factory=list)
    negated: bool = False
    least: int = 2

    def query(self) -> Query | None:
        """Empty groups are left out. None if nothing else is there."""
        parts = [part for item in self.items if (part := item.query())]
        if not parts:
            return None
        return tree.Not(self._join(parts)) if self.negated else self._join(parts)

    def running(self) -> Iterator[Query | None]:
        """For each item, the group as far as that item."""
        parts = []
        for item in self.items:
            if part := item.query():
                parts.append(part)
            yield part and self._join(parts)

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "Row | Block"]]:
        yield path, self
        for index, item in enumerate(self.items):
            if isinstance(item, Block):
                yield from item.walk((*path, index))
            else:
                yield (*path, index), item

    def at(self, path: Sequence[int]) -> Any:
        node: Any = self
        for index in path:
            node = node.items[index]
        return node

    def _join(self, parts: list[Query]) -> Query:
        if self.mode is Mode.SOME:
            return AtLeast(self.least, tuple(parts))
        query = tree.joined(_JOINERS[self.mode], parts)
        return tree.Not(query) if self.mode is Mode.NONE else query


def outline_of(query: Query) -> Block:
    node = _node(query, False)
    if isinstance(node, Block):
        return node
    return Block() if node == Row(tree.Everyone()) else Block(items=[node])


def _node(query: Query, negated: bool) -> Row | Block:
    match query:
        case tree.Not(inner):
            return _node(inner, not negated)
        case tree.Group(Joiner.OR, parts) if negated:
            return Block(Mode.NONE, [_node(part, False) for part in parts])
        case tree.Group(joiner, parts):
            return Block(_MODES[joiner], [_node(part, False) for part in parts], negated)
        case AtLeast(least, parts):
            return Block(Mode.SOME, [_node(part, False) for part in parts], negated, least)
        case tree.HasValue(inverted=True) | tree.IsSet(inverted=True):
            return Row(replace(query, inverted=False), not negated)
        case tree.Condition():
            return Row(query, negated)
    raise TypeError(query)


def to_json(node: Row | Block) -> Any:
    if isinstance(node, Row):
        return to_text(node.query())
    return [node.mode, node.negated, node.least, *map(to_json, node.items)]


def from_json(stored: Any) -> Row | Block:
    if isinstance(stored, str):
        return _node(parse(stored), False)
    mode, negated, least, *items = stored
    return Block(Mode(mode), list(map(from_json, items)), bool(negated), int(least))


def counterparts(old: Block, new: Block) -> dict[str, Row | Block | None]:
    """For each line of `old`, by a path such as "0-2", the same line in `new` if it is still there.

    That is one that says the same or, failing that, a reworded one in the same place.
    """
    before = {path: (node, repr(to_json(node))) for path, node in old.walk()}
    after = {path: (node, repr(to_json(node))) for path, node in new.walk()}
    saying = {said: node for node, said in reversed(after.values())}
    said_before = {said for _, said in before.values()}
    found: dict[str, Row | Block | None] = {}
    for path, (node, said) in before.items():
        there, said_there = after.get(path, (None, ""))
        if said_there != said and said in saying:
            there = saying[said]
        elif said_there != said and path:
            reworded = there and said_there not in said_before and _about(there) == _about(node)
            there = there if reworded else None
        found["-".join(map(str, path))] = there
    return found


def _about(node: Row | Block) -> object:
    subject = node.condition if isinstance(node, Row) else node
    return type(subject), name_key(getattr(subject, "name", ""))


def edit(root: Block, verb: str, path: Sequence[int], argument: str = "") -> None:
    """Do what a click in the builder asks of the row or group at `path`."""
    node = root.at(path)
    siblings = root.at(path[:-1]).items
    match verb:
        case "add":
            node.items.append(_node(parse(argument), False))
        case "add-group":
            node.items.append(Block(Mode.ANY if node.mode is Mode.ALL else Mode.ALL))
        case "remove":
            del siblings[path[-1]]
        case "raise":
            siblings.insert(max(path[-1] - 1, 0), siblings.pop(path[-1]))
        case "negate":
            node.negated = not node.negated
        case "mode":
            node.mode = Mode(argument)
        case "replace":
            siblings[path[-1]] = _node(parse(argument), node.negated)
        case "add-value" | "remove-value":
            node.condition = node.condition.relisted(
                partial(_listed, argument, verb == "add-value")
            )
        case _:
            raise ValueError(verb)


def _listed(value: str, wanted: bool, old: Sequence[str]) -> list[str]:
    """The last value cannot be removed."""
    others = [each for each in old if name_key(each) != name_key(value)]
    return [*others, value] if wanted or not others else others
