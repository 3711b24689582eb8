"""Why one user is in an audience, or is not: the query, line by line."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from django.utils.translation import gettext as _

from config.database import reading
from tags import audiences, segments, users
from tags.bitmaps.bitmap import Bitmap
from tags.insights import origins
from tags.insights.facts import Fact, Facts
from tags.models import Kind, Tag, Target
from tags.query import outline, tree
from tags.query.names import name_key
from tags.query.outline import Block, Mode, Row
from tags.query.printer import to_text
from tags.query.program import ALL_USERS
from tags.query.tree import Query
from tags.store import chunks, ids, tombstones
from tags.store.catalogue import parse, program_for

MOST_LINES = 500  # Past these, segments are judged but no longer spelled out.


class Standing(StrEnum):
    MEMBER = "member"
    OUTSIDE = "outside"
    RETIRED = "retired"
    ERASED = "erased"
    UNKNOWN = "unknown"


@dataclass
class Line:
    query: Query  # With its NOT, so that passing always means meeting what the line says.
    depth: int
    words: str = ""  # Of a group. A condition is shown as its text.
    condition: tree.Condition | None = None
    passed: bool = False
    facts: list[Fact] = field(default_factory=list)
    spelled_at: int | None = None  # For a segment met before, the index of that line.
    cut_short: bool = False

    @property
    def text(self) -> str:
        return to_text(self.query)


@dataclass
class Reasons:
    standing: Standing
    lines: list[Line] = field(default_factory=list)
    suppressed_by: list[Tag] = field(default_factory=list)


def of(query: Query, user_id: str) -> Reasons:
    """For a clean ID. Someone who is no user is in no audience, so they get no lines."""
    with reading():
        program_for([query])  # Unknown names are refused for any ID.
        [position] = ids.find([user_id]).tolist()
        if (standing := standing_of(user_id)) is not Standing.MEMBER:
            return Reasons(standing)
        lines, held = _lines(query), users.suppressed_by(user_id)
        member, *verdicts = audiences.check_each([query, *(line.query for line in lines)], user_id)
        facts = Facts(user_id, position)
        for line, passed in zip(lines, verdicts, strict=True):
            line.passed, line.facts = passed, facts.about(line.condition) if line.condition else []
    return Reasons(Standing.MEMBER if member else Standing.OUTSIDE, lines, held)


def standing_of(user_id: str) -> Standing:
    """Among all users. Call while `reading`."""
    if audiences.exists(user_id):
        return Standing.MEMBER
    [position] = ids.find_or_former([user_id]).tolist()
    if position != ids.UNKNOWN and tombstones.among(Bitmap.of([position])):
        return Standing.ERASED
    return Standing.RETIRED if _was_user(position) else Standing.UNKNOWN


def _was_user(position: int) -> bool:
    """The retired keep their data. If they had none, the change record may still show them."""
    if position == ids.UNKNOWN:
        return False
    holding = Target.objects.in_bulk({source.target for source in chunks.sources_holding(position)})
    if any(target.kind != Kind.SNAPSHOT for target in holding.values()):
        return True
    recorded = origins.latest(*ALL_USERS, position)
    return bool(recorded and recorded.change)


def _lines(query: Query) -> list[Line]:
    """Each segment is spelled out once, however many ways lead to it."""
    lines: list[Line] = []
    spelled: dict[str, int] = {}
    waiting = list(_top(query, 0))
    while waiting:
        node, depth = waiting.pop()
        line = Line(node.query() or tree.Everyone(), depth)
        lines.append(line)
        if isinstance(node, Block):
            line.words = _words(node)
            waiting += [(item, depth + 1) for item in reversed(_items(node))]
            continue
        line.condition = node.condition
        if isinstance(node.condition, tree.InSegment):
            key = name_key(node.condition.name)
            line.spelled_at = spelled.get(key)
            line.cut_short = key not in spelled and len(lines) + len(waiting) > MOST_LINES
            if key not in spelled and not line.cut_short:
                spelled[key] = len(lines) - 1
                waiting += _top(parse(segments.named(node.condition.name).query), depth + 1)
    return lines


def _top(query: Query, depth: int) -> Iterator[tuple[Row | Block, int]]:
    """A lone condition needs no group around it."""
    root = outline.outline_of(query)
    if root.mode is Mode.ALL and not root.negated and len(root.items) < 2:
        yield root.items[0] if root.items else Row(tree.Everyone()), depth
    else:
        yield root, depth


def _items(block: Block) -> list[Row | Block]:
    """None of some is shown as all of their opposites, or what kept a user out would be ticked."""
    if block.mode is not Mode.NONE:
        return block.items
    return [replace(item, negated=not item.negated) for item in block.items]


def _words(block: Block) -> str:
    words = {
        Mode.ALL: _("All of"),
        Mode.ANY: _("Any of"),
        Mode.NONE: _("All of"),
        Mode.ODD: _("Exactly one of") if len(block.items) < 3 else _("An odd number of"),
        Mode.SOME: _("At least %s of") % block.least,
    }[block.mode]
    return _("NOT: %s") % words if block.negated else words
