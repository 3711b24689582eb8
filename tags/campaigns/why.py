"""Why one user is in an audience, or is not: the query, line by line."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from enum import StrEnum
from functools import cache, cached_property, partial

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from core.database import batches, reading
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.catalogue import targets
from tags.events import occurrences
from tags.history import entries
from tags.models import Change, Kind, Tag, Target, Trace
from tags.query import outline, tree
from tags.query.compiler import Catalogue
from tags.query.errors import Words
from tags.query.names import name_key
from tags.query.outline import Block, Mode, Row
from tags.query.printer import to_text
from tags.query.program import ALL_USERS
from tags.query.spec import Figures, Function
from tags.query.tree import Named, Query
from tags.segments import audiences, saved
from tags.store import blobs, chunks, days, ids, tombstones
from tags.store.catalogue import SqlCatalogue, parse, program_for
from tags.store.event_days import SOURCES
from tags.users import records

MOST_LINES = 500  # Past these, segments are judged but no longer spelled out.
MOST_CHANGES = 20_000  # An application may write one tag far more often than can be searched.


class Standing(StrEnum):
    MEMBER = "member"
    OUTSIDE = "outside"
    RETIRED = "retired"
    ERASED = "erased"
    UNKNOWN = "unknown"


@dataclass
class Origin:
    """The change, or else words that say why there is none."""

    words: str
    change: Change | None = None


@dataclass
class Fact:
    value: str
    origin: Origin | None = None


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


def explain(query: Query, user_id: str) -> Reasons:
    """For a clean ID. Someone who is no user is in no audience, so they get no lines."""
    with reading():
        program_for([query])  # Unknown names are refused for any ID.
        if (standing := standing_of(user_id)) is not Standing.MEMBER:
            return Reasons(standing)
        lines, held = _lines(query), records.suppressed_by(user_id)
        member, *verdicts = audiences.check_each([query, *(line.query for line in lines)], user_id)
        facts = _Facts(user_id)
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
    holding = Target.objects.in_bulk(chunks.parts_holding(position))
    if any(target.kind != Kind.SNAPSHOT for target in holding.values()):
        return True
    recorded = _latest_change(ALL_USERS.target, [ALL_USERS.part], position)
    return bool(recorded and recorded.change)


def _lines(query: Query) -> list[Line]:
    """Each segment is spelled out once, however many ways lead to it."""
    lines: list[Line] = []
    spelled: dict[str, int] = {}
    waiting = [_top(query, 0)]
    while waiting:
        node, depth = waiting.pop()
        line = Line(node.query() or tree.Everyone(), depth)
        lines.append(line)
        if isinstance(node, Block):
            line.words = _words(node)
            waiting += [(item, depth + 1) for item in reversed(_items(node))]
            continue
        line.condition = node.condition
        waiting += [_top(part, depth + 1) for part in reversed(node.condition.parts)]
        for name in node.condition.segments():
            key = name_key(name)
            line.spelled_at = spelled.get(key)
            line.cut_short = key not in spelled and len(lines) + len(waiting) > MOST_LINES
            if key not in spelled and not line.cut_short:
                spelled[key] = len(lines) - 1
                waiting.append(_top(parse(saved.named(name).query), depth + 1))
    return lines


def _top(query: Query, depth: int) -> tuple[Row | Block, int]:
    """A lone condition needs no group around it."""
    root = outline.outline_of(query)
    if root.mode is Mode.ALL and not root.negated and len(root.items) < 2:
        return root.items[0] if root.items else Row(tree.Everyone()), depth
    return root, depth


def _items(block: Block) -> list[Row | Block]:
    """“None of a, b” is shown as “all of NOT a, NOT b”, so that a tick always means a pass."""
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


class _Facts:
    """The `Explanation` of one user who exists, inside one `reading` block."""

    def __init__(self, user_id: str) -> None:
        self.today, self._position = days.today().toordinal(), records.position_of(user_id)
        self._said: list[Fact] = []
        self.catalogue: Catalogue = SqlCatalogue()
        self._target = cache(lambda named: targets.named(named.refers_to, named.name))
        self._held = partial(chunks.parts_holding, self._position)
        self._parts = cache(lambda target: self._held([target.pk]).get(target.pk, {}))
        self._days = cache(lambda event: occurrences.attendance(event, user_id))
        self._origin = cache(self._find_origin)

    def about(self, condition: tree.Condition) -> list[Fact]:
        self._said = []
        if isinstance(condition, Function):
            condition.explain(self)
        elif isinstance(condition, Named):
            self.say_value(condition)
        return self._said

    @cached_property
    def figures(self) -> Figures:
        from tags.campaigns.figures import UserFigures  # Late, since it loads pyarrow.

        return UserFigures(self._position, self.catalogue)

    def parts(self, named: Named) -> list[int]:
        return list(self._parts(self._target(named)))

    def days(self, event: Named) -> list[date]:
        return self._days(self._target(event))

    def tags_in_group(self, tag: Named) -> list[str]:
        group = Tag.objects.filter(group=self._target(tag).group).in_bulk()
        return [group[pk].name for pk in sorted(self._held(list(group)))]

    def say(
        self,
        words: Words,
        details: object = (),
        about: Named | None = None,
        day: date | None = None,
    ) -> None:
        said = ngettext(*words) if isinstance(words, tuple) else _(words)
        origin = self._origin(self._target(about), day) if about else None
        self._said.append(Fact(said % details, origin))

    def say_value(self, named: Named) -> None:
        parts = self._parts(target := self._target(named))
        if target.kind == Kind.TAG:
            value = (_("Has “%s”") if parts else _("Does not have “%s”")) % target.name
        else:
            value = target.value_in(parts) if parts else _("No value")
        self._said.append(Fact(value, self._origin(target, None)))

    def _find_origin(self, target: Target, day: date | None) -> Origin:
        parts = [-layer - day.toordinal() for layer in SOURCES] if day else [Trace.WRITTEN]
        if found := _latest_change(target.pk, parts, self._position):
            return found
        kept = settings.BITSIFT_HISTORY_DAYS
        oldest = timezone.now() - timedelta(days=kept)
        if day and (target.created_at >= oldest or day > timezone.localdate(oldest)):
            return Origin(_("Came through the events API, which keeps no record for each user."))
        if day:
            words = _(
                "Came through the events API, or before the change record begins %s days ago."
            )
        elif self._parts(target):
            words = _("Set before the change record begins. It is kept for %s days.")
        elif target.created_at < oldest:
            words = _("Not changed in the %s days that the change record is kept.")
        else:
            return Origin(_("Never set for this user."))
        return Origin(words % kept)


def _latest_change(target: int, parts: list[int], position: int) -> Origin | None:
    """The last change whose record of these parts has the user. None if no change has."""
    number, offset = divmod(position, SPAN)
    traces = Trace.objects.filter(target=target, part__in=parts, number=number)
    rows = list(
        traces.order_by("-change_id").values_list("change_id", "digest")[: MOST_CHANGES + 1]
    )
    for batch in batches(rows[:MOST_CHANGES], 100):
        written = blobs.by_digest([bytes(digest) for _pk, digest in batch])
        for (pk, _digest), users in zip(batch, written, strict=True):
            if offset in users:
                change = Change.objects.get(pk=pk)
                return Origin(entries.sentence(change), change)
    if len(rows) > MOST_CHANGES:
        return Origin(_("Not in its latest %s changes, and no more were searched.") % MOST_CHANGES)
    return None
