"""An outline as the builder's template draws it, with the counts beside each line."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tags.query import tree
from tags.query.outline import Block, Mode, Row
from tags.query.tree import Query
from tags.store import unknown_values
from tags.store.unknown_values import Value
from tags.views.revising import Entries, Entry


@dataclass
class Line:
    node: Row | Block
    path: str  # Such as "0-2". The outermost group's is "".
    alone: Query | None
    entry: Entry
    running: Query | None = None  # Its group as far as this line.
    narrows: bool = True  # In "all of" and "none of" groups, the running count can only fall.
    children: list["Line"] = field(default_factory=list)
    count: int | None = None
    remaining: int | None = None
    empties: bool = False
    unknown: list[str] = field(default_factory=list)  # Values that its attribute has never had.

    @property
    def template(self) -> str:
        """A partial for each class of condition says it in words."""
        if isinstance(self.node, Block):
            return "tags/conditions.html#group"
        if self.entry.controls:
            return self.entry.controls.template
        return f"tags/conditions.html#{type(self.node.condition).__name__}"

    def walk(self) -> Iterator["Line"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def queries(self) -> list[Query]:
        return [query for line in self.walk() for query in (line.alone, line.running) if query]

    def mark_unknown_values(self) -> None:
        missing = unknown_values.unknown(unknown_values.values_in(self.alone or tree.Everyone()))
        for line in self.walk():
            match line.node:
                case Row(tree.HasValue(name, texts)):
                    line.unknown = [text for text in texts if Value.of(name, text) in missing]

    def fill(self, counts: Iterator[int]) -> None:
        """`counts` follows the order of `queries`."""
        for line in self.walk():
            line.count = next(counts) if line.alone else None
            line.remaining = next(counts) if line.running else None
        for line in self.walk():
            if last := next((c for c in line.children if c.narrows and c.remaining == 0), None):
                last.empties = True


def lines_of(node: Row | Block, entries: Entries, path: str = "") -> Line:
    line = Line(node, path, node.query(), entries.of(node))
    if line.entry.controls:
        line.entry.controls.prefix = f"c{path}."
    if isinstance(node, Block):
        for index, (item, running) in enumerate(zip(node.items, node.running(), strict=True)):
            child = lines_of(item, entries, f"{path}-{index}".lstrip("-"))
            child.running, child.narrows = running, node.mode in (Mode.ALL, Mode.NONE)
            line.children.append(child)
    return line
