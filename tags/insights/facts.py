"""What one user really has, for each kind of condition, in words."""

from dataclasses import dataclass
from datetime import date
from functools import cache

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from tags import events, targets, values
from tags.bitmaps import planes
from tags.bitmaps.bits import SPAN
from tags.events import Attendance
from tags.insights import origins
from tags.insights.origins import Origin
from tags.models import Choice, Holds, Kind, Tag, Target
from tags.query import tree
from tags.query.values import window_span
from tags.store import blobs, chunks, days


@dataclass
class Fact:
    value: str
    origin: Origin | None = None


class Facts:
    """For one user who exists, inside one `reading` block."""

    def __init__(self, user_id: str, position: int) -> None:
        self._position = position
        self._target, self._value = cache(targets.named), cache(self._value_of)
        self._attendance = cache(lambda event: events.attendance(event, user_id))
        self._day_origin = cache(lambda event, day: origins.of_day(event, position, day))

    def about(self, condition: tree.Condition) -> list[Fact]:
        match condition:
            case tree.Only(tags):
                return self._group(tags)
            case tree.OnEvent(name):
                return [self._event(self._target(Kind.EVENT, name), condition)]
            case tree.Named(name) if not isinstance(condition, tree.InSegment):
                return [self._value(self._target(condition.refers_to, name))]
        return []

    def _held(self, some: list[int]) -> dict[int, list[int]]:
        """The parts that have the user, of each of these targets that does."""
        number, offset = divmod(self._position, SPAN)
        found = {}
        for (target, _number), refs in chunks.parts_by_chunk(some, [number]).items():
            if offset in blobs.load([refs.get(0)])[0]:
                loaded = zip(refs, blobs.load(list(refs.values())), strict=True)
                found[target] = [part for part, bits in loaded if offset in bits]
        return found

    def _value_of(self, target: Target) -> Fact:
        parts = self._held([target.pk]).get(target.pk, [])
        if target.kind == Kind.SNAPSHOT and not parts:
            return Fact(_("Was not drawn"))
        origin = origins.of_value(target, self._position, has_value=bool(parts))
        return Fact(_value_words(target, parts), origin)

    def _group(self, named: tuple[tree.HasTag, ...]) -> list[Fact]:
        wanted = [self._target(Kind.TAG, tag.name) for tag in named]
        group = Tag.objects.filter(group=wanted[0].group).in_bulk()
        held = [group[pk] for pk in sorted(self._held(list(group)))]
        return [self._value(tag) for tag in dict.fromkeys([*wanted, *held])]

    def _event(self, event: Target, condition: tree.OnEvent) -> Fact:
        ever = self._attendance(event)
        if not ever.days:
            return Fact(_("Never did it"))
        first, last = window_span(condition.window, days.today().toordinal(), 0)
        within = Attendance([day for day in ever.days if first <= day.toordinal() <= last])
        words, day = _event_words(condition, ever.days, within)
        return Fact(words, self._day_origin(event, day))


def _value_words(target: Target, parts: list[int]) -> str:
    if target.kind == Kind.TAG:
        return (_("Has “%s”") if parts else _("Does not have “%s”")) % target.name
    if target.kind == Kind.SNAPSHOT:
        return _("In the holdout") if tree.InHoldout.part in parts else _("In the snapshot")
    if not parts:
        return _("No value")
    if target.holds == Holds.CHOICE:
        return Choice.objects.get(pk=max(parts)).name
    return values.shown(target.holds, planes.value_in(parts))


def _event_words(condition: tree.OnEvent, ever: list[date], within: Attendance) -> tuple[str, date]:
    """With the day that the words end on."""
    if isinstance(condition, tree.First):
        return _("First did it on %s") % ever[0], ever[0]
    if isinstance(condition, tree.Latest):
        return _("Last did it on %s") % ever[-1], ever[-1]
    if not within.latest:
        return _("On no day of the window. Last did it on %s") % ever[-1], ever[-1]
    if isinstance(condition, tree.Streak):
        return _streak_words(within)
    count = len(within.days)
    words = ngettext("On %(count)s day, %(day)s", "On %(count)s days, latest on %(day)s", count)
    return words % {"count": count, "day": within.latest}, within.latest


def _streak_words(within: Attendance) -> tuple[str, date]:
    """Of equally long streaks, the latest."""
    count = within.longest_streak
    ends = zip(within.days, within.days[count - 1 :], strict=False)
    first, last = max((first, last) for first, last in ends if (last - first).days == count - 1)
    if count == 1:
        return _("Longest streak 1 day, on %s") % last, last
    words = _("Longest streak %(count)s days, from %(first)s to %(last)s")
    return words % {"count": count, "first": first, "last": last}, last
