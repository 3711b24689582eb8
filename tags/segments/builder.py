"""What the builder shows: an outline's lines, each with its controls, fault and counts.

The page sends all that was done since its conditions were last drawn, and names lines by the paths
they were drawn with. So a request can be repeated, or replaced by a later one, and nothing is lost
or done twice.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from core.errors import Refusal
from tags.query import outline, sentences, tree
from tags.query.functions import FUNCTIONS
from tags.query.functions.predicates import attribute_sentence
from tags.query.functions.texts import text_sentence
from tags.query.outline import Block, Mode, Row
from tags.query.printer import to_text
from tags.query.sentences import Sentence
from tags.query.spec import Function
from tags.query.tree import Query
from tags.segments.notices import Notice, Notices
from tags.store import unknown_values
from tags.store.catalogue import BadQuery, SqlCatalogue, parse, program_for, refusing

# What a request raises when its outline, paths or clicks are not those that the page was sent.
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
_ON_PARTS = {"add-part": "add", "add-clause": "add", "remove-part": "remove"}


@dataclass
class Line:
    """After a fault its node keeps the last good state, and its sentence what was typed."""

    node: Row | Block
    sentence: Sentence
    fault: str = ""
    attribute: int | None = None  # Whose histogram goes under it.
    drawn_at: str | None = None  # Its path on the page that was edited.
    path: str = ""  # Such as "0-2". The outermost group's is "".
    children: list["Line"] = field(default_factory=list)
    alone: Query | None = None
    running: Query | None = None  # Its group as far as this line.
    narrows: bool = True  # In "all of" and "none of" groups, the running count can only fall.
    count: int | None = None
    remaining: int | None = None
    empties: bool = False
    unknown: list[str] = field(default_factory=list)  # Values that its attribute has never had.
    notices: list[Notice] = field(default_factory=list)

    @property
    def template(self) -> str:
        """A condition without a sentence has a partial that is named after its class."""
        if isinstance(self.node, Block):
            return "builder/conditions.html#group"
        partial = "sentence" if self.sentence.pieces else type(self.node.condition).__name__
        return f"builder/conditions.html#{partial}"

    @property
    def has_controls(self) -> bool:
        if isinstance(self.node, Block):
            return self.node.mode is Mode.SOME
        return any(piece.field for piece in self.sentence.pieces)

    @property
    def pasted(self) -> sentences.Piece | None:
        return next((piece for piece in self.sentence.pieces if piece.kind == "pasted"), None)

    @property
    def least(self) -> str:
        """What stands in an "at least" group's field."""
        return self.sentence.state.get("least", str(getattr(self.node, "least", "")))

    def walk(self) -> Iterator["Line"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def has_faults(self) -> bool:
        return any(line.fault and line.has_controls for line in self.walk())

    def queries(self) -> list[Query]:
        return [query for line in self.walk() for query in (line.alone, line.running) if query]

    def fill(self, counts: Iterator[int]) -> None:
        """`counts` follows the order of `queries`."""
        for line in self.walk():
            line.count = next(counts) if line.alone else None
            line.remaining = next(counts) if line.running else None
        for line in self.walk():
            if emptying := next((c for c in line.children if c.narrows and c.remaining == 0), None):
                emptying.empties = True


class Builder:
    """One request's outline. Lines are kept by node, so that typing moves with its line."""

    def __init__(self, sees_private: bool) -> None:
        self.root, self._sees_private = Block(), sees_private
        self._catalogue = SqlCatalogue()
        self._lines: dict[int, Line] = {}

    def edit(self, form: Mapping[str, str], clicks: Sequence[str], retyped: Block | None) -> None:
        """Take the outline that was drawn, or the one typed since, then its fields and clicks."""
        try:
            with refusing():
                drawn = outline.from_json(json.loads(form["outline"]))
                if not isinstance(drawn, Block):
                    raise TypeError(drawn)
                root = retyped or drawn
                nodes = outline.counterparts(drawn, root)
                # Scripts send the fields as one, since Django takes only 1,000 in a request.
                self._take_fields(nodes, {**form, **json.loads(form.get("fields", "{}"))})
                self._take_clicks(root, nodes, clicks)
        except _MISFITS as error:
            raise Refusal(_("This page is out of date. Reload it and try again.")) from error
        self.root = root
        for path, node in nodes.items():
            if node:
                self._line(node).drawn_at = path

    def lines(self) -> Line:
        """The outermost group, ready to be counted and drawn."""
        values = unknown_values.values_in(self.root.query() or tree.Everyone())
        top, missing = self._placed(self.root, ""), unknown_values.unknown(values)
        notices = Notices(self._catalogue)
        for line in top.walk():
            if isinstance(line.node, Row):
                written = unknown_values.written(line.node.condition)
                line.unknown = [text for value, text in written.items() if value in missing]
                line.notices = notices.about(line.node.condition)
        return top

    def _line(self, node: Row | Block) -> Line:
        if id(node) not in self._lines:
            self._lines[id(node)] = Line(node, self._new_sentence())
        return self._lines[id(node)]

    def _new_sentence(self) -> Sentence:
        return Sentence(self._catalogue.today(), FUNCTIONS, _, self._sees_private)

    def _placed(self, node: Row | Block, path: str) -> Line:
        line = self._line(node)
        line.path, line.alone = path, node.query()
        if isinstance(node, Row):
            self._write(line, node.condition)
            return line
        for index, running in enumerate(node.running()):
            child = self._placed(node.items[index], f"{path}-{index}".lstrip("-"))
            child.running, child.narrows = running, node.mode in (Mode.ALL, Mode.NONE)
            line.children.append(child)
        return line

    def _write(self, line: Line, condition: tree.Condition) -> tree.Condition:
        """Write its sentence, if it has one. Returns the condition that its controls make."""
        line.sentence.restart()
        line.attribute = None
        match condition:
            case Function():
                return condition.sentence(line.sentence, self._catalogue)
            case tree.Named(refers_to="attribute") if self._catalogue.knows(condition):
                return self._write_attribute(line, condition)
        return condition

    def _write_attribute(self, line: Line, condition: tree.Named) -> tree.Condition:
        kind = self._catalogue.type(condition)
        match condition:
            case tree.IsSet() if kind.keeps_text or kind.lists_values:
                return text_sentence(condition, line.sentence, self._catalogue)
            case tree.HasValue() if kind.keeps_text:
                return text_sentence(condition, line.sentence, self._catalogue)
            case tree.HasValue(values=texts) if len(texts) > sentences.MOST_VALUES:
                pass
            case _ if kind.scale:
                line.attribute = self._catalogue.target(condition)
                return attribute_sentence(condition, condition, line.sentence, self._catalogue)
        return condition

    def _take_fields(
        self, nodes: Mapping[str, Row | Block | None], fields: Mapping[str, object]
    ) -> None:
        """A condition's fields are named like `c0-2.test`, and a group's like `least-0`."""
        own: dict[str, dict[str, str]] = defaultdict(dict)
        for name, value in fields.items():
            prefix, _dot, rest = name.partition(".")
            own[prefix][rest] = str(value)
        for path, node in nodes.items():
            if node and (sent := own[f"c{path}" if isinstance(node, Row) else f"least-{path}"]):
                state = self._line(node).sentence.state
                state |= sent if isinstance(node, Row) else {"least": sent[""]}
                self._settle(node)

    def _take_clicks(
        self, root: Block, nodes: dict[str, Row | Block | None], clicks: Sequence[str]
    ) -> None:
        unlisted: dict[str, set[int]] = defaultdict(set)
        on_parts: dict[int, list[sentences.Click]] = defaultdict(list)
        for click in clicks:
            verb, place, argument = click.split(":", 2)
            node = nodes[place]
            path = next((path for path, each in root.walk() if each is node), None)
            if node is None or path is None or verb in ("typed", "chosen"):
                continue  # The line is gone, or its fields say it all.
            if verb in _ON_PARTS:
                part, what = argument.split(":", 1)
                meant = parse(what) if verb == "add-clause" else what
                on_parts[id(self._line(node).node)].append((_ON_PARTS[verb], part, meant))
                continue
            if verb not in ("list", "unlist"):
                outline.edit(root, verb, path, argument)
                nodes[place] = root.at(path) if verb == "replace" else node
                continue
            line = self._line(node)
            self._write(line, root.at(path).condition)
            if verb == "list":
                line.sentence.add_value()
            elif (index := int(argument)) not in unlisted[place]:
                line.sentence.remove_value(index - sum(n < index for n in unlisted[place]))
                unlisted[place].add(index)
            self._settle(node)
        for key, each in on_parts.items():
            self._change_parts(self._lines[key], each)

    def _change_parts(self, line: Line, clicks: list[sentences.Click]) -> None:
        """All at once, since they name parts as those were drawn. Its fields then start afresh."""
        line.sentence = self._new_sentence()
        line.sentence.clicks = clicks
        self._settle(line.node)
        line.sentence = self._new_sentence()

    def _settle(self, node: Row | Block) -> None:
        """Carry what stands in its controls into the node, if that can be counted."""
        line = self._line(node)
        line.fault = ""
        try:
            with refusing():
                if isinstance(node, Block):
                    node.least = sentences.whole_number(line.sentence.state["least"], 0)
                    return
                condition = self._write(line, node.condition)
                if line.sentence.fault:
                    raise line.sentence.fault
            if condition != node.condition:
                # Through its text, which the next request must be able to read.
                program_for([parse(to_text(tree.Not(condition)))])
                node.condition = condition
        except BadQuery as error:
            line.fault = error.reason
