"""Carries what stands in the builder's controls into its outline, and back onto the page."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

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
    drawn_at: str | None = None  # Its path on the page that was edited.


class Entries:
    """Kept by node rather than by path, so that typing moves with its line."""

    def __init__(self) -> None:
        self._entries: dict[int, Entry] = {}
        self._target = cache(_target)

    def of(self, node: Row | Block) -> Entry:
        if id(node) not in self._entries:
            entry = self._entries[id(node)] = Entry(node)
            if isinstance(node, Row):
                entry.subject = self._subject(node.condition)
                holds = entry.subject.holds if entry.subject else ""
                entry.controls = controls_for(node.condition, holds)
        return self._entries[id(node)]

    def take(self, lines: Mapping[str, Row | Block | None], fields: Mapping[str, Any]) -> None:
        """A condition's fields are named like `c0-2.test`, after its path."""
        own: dict[str, dict[str, str]] = defaultdict(dict)
        for name, value in fields.items():
            line, _, rest = name.partition(".")
            own[line][rest] = str(value)
        for path, node in lines.items():
            if isinstance(node, Block):
                self.of(node).least = own[f"least-{path}"].get("")
                self._settle(self.of(node))
            elif node and own[f"c{path}"] and (controls := self.of(node).controls):
                controls.state |= own[f"c{path}"]
                self._settle(self.of(node))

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
        shown = (n for _, n in root.walk() if isinstance(n, Row) or n.mode is Mode.SOME)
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

    def _subject(self, condition: tree.Condition) -> Target | None:
        if isinstance(condition, tree.Only):
            return self._target("tag", name_key(condition.tags[0].name))
        if isinstance(condition, tree.Named) and condition.refers_to == "attribute":
            return self._target("attribute", name_key(condition.name))
        return None


def _target(kind: str, key: str) -> Target | None:
    return Target.objects.filter(kind=kind, key=key).first()
