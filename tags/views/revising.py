"""Carries what stands in the builder's controls into its outline, and back onto the page."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.http import QueryDict

from config.errors import Refusal
from tags.models import Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.outline import Block, Mode, Row
from tags.store.catalogue import BadQuery, program_for
from tags.views.controls import Controls, RangeControls, whole_number
from tags.views.prefilling import controls_for


@dataclass
class Entry:
    """What a line shows beyond its node. After a fault the node keeps its last good state."""

    node: Row | Block
    subject: Target | None = None  # The attribute, or the first tag of `only`.
    controls: Controls | None = None
    least: str | None = None
    fault: str = ""


class Entries:
    """Kept by node rather than by path, so that typing moves with its line."""

    def __init__(self) -> None:
        self._entries: dict[int, Entry] = {}

    def of(self, node: Row | Block) -> Entry:
        if id(node) not in self._entries:
            entry = self._entries[id(node)] = Entry(node)
            if isinstance(node, Row):
                entry.subject = _subject(node.condition)
                holds = entry.subject.holds if entry.subject else ""
                entry.controls = controls_for(node.condition, holds)
        return self._entries[id(node)]

    def take(self, root: Block, form: QueryDict) -> None:
        for path, node in _walk(root):
            entry = self.of(node)
            if isinstance(node, Block):
                entry.least = form.get(f"least-{path}")
                self._settle(entry)
            elif entry.controls:
                entry.controls.prefix = f"c{path}."
                if entry.controls.take(form):
                    self._settle(entry)

    def list_value(self, row: Row, remove: int | None) -> None:
        """Give a list of numbers or dates one more field, or remove one."""
        entry = self.of(row)
        if not isinstance(entry.controls, RangeControls):
            raise TypeError(row)
        if remove is None:
            entry.controls.add_value()
        else:
            entry.controls.remove_value(remove)
        self._settle(entry)

    def faults(self, root: Block) -> bool:
        shown = (n for _, n in _walk(root) if isinstance(n, Row) or n.mode is Mode.SOME)
        return any(self.of(node).fault for node in shown)

    def _settle(self, entry: Entry) -> None:
        entry.fault = ""
        try:
            if isinstance(entry.node, Row) and entry.controls:
                condition = entry.controls.condition()
                if condition != entry.node.condition:
                    program_for([condition])
                    entry.node.condition = condition
            elif isinstance(entry.node, Block) and entry.least is not None:
                entry.node.least = whole_number(entry.least, 0)
        except Refusal as refusal:
            entry.fault = refusal.reason if isinstance(refusal, BadQuery) else str(refusal)


def _walk(node: Row | Block, path: str = "") -> Iterator[tuple[str, Row | Block]]:
    yield path, node
    for index, item in enumerate(node.items if isinstance(node, Block) else []):
        yield from _walk(item, f"{path}-{index}".lstrip("-"))


def _subject(condition: tree.Condition) -> Target | None:
    if isinstance(condition, tree.Only):
        return Target.objects.filter(kind="tag", key=name_key(condition.tags[0].name)).first()
    if isinstance(condition, tree.Named) and condition.refers_to == "attribute":
        return Target.objects.filter(kind="attribute", key=name_key(condition.name)).first()
    return None
