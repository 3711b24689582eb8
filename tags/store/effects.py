"""The writes that a draft comes to once its names are looked up, and what they do."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

from django.utils.translation import gettext as _

from core.errors import Conflict, quoted
from tags.attribute_types import TYPES
from tags.attribute_types.choice import CHOICE
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.models import Kind, Target
from tags.query.names import name_key
from tags.query.program import ALL_USERS, Source
from tags.store import names, properties
from tags.store.drafts import NOBODY, Assignment, Draft, Label
from tags.store.merging import MergedChunk, Write
from tags.store.row_merging import Origin, RowCounts

KEPT_USERS = Source(-2)  # Named by a write that cannot be undone, so no undo may remove them.
NO_TARGET = 2**62  # No stored chunk has this number, or any above it.


@dataclass
class Effect:
    """What a change does to one tag, attribute or event. An event counts each user's days."""

    kind: str
    name: str
    created: bool
    added: int = 0  # Users who gain the tag, or get a value other than the one they had.
    removed: int = 0  # Users who lose the tag, or are left with no value.
    replaced: int = field(default=0, compare=False)  # Those of the `added` who had another value.


@dataclass
class Outcome:
    change: int | None = None
    new_users: int = 0
    effects: list[Effect] = field(default_factory=list)
    retired: int = 0
    kept_suppressed: int = 0  # Users whom it would have taken out of a suppressing tag.
    erased: int = 0  # Erased IDs that it left out.
    occurrences: dict[str, RowCounts] = field(default_factory=dict)  # By the event's name.
    outgrown: list[str] = field(default_factory=list)  # The choices that it turns into text.

    @property
    def rows(self) -> RowCounts:
        """Of all its events. An occurrence that moves to another day or user is corrected."""
        events = self.occurrences.values()
        moved = sum(min(each.added, each.removed) for each in events)
        return reduce(RowCounts.plus, events, RowCounts(-moved, -moved, moved))

    @property
    def totals(self) -> dict[str, int]:
        return {
            "new_users": self.new_users,
            "retired": self.retired,
            "added": sum(effect.added for effect in self.effects),
            "removed": sum(effect.removed for effect in self.effects),
        }


def resolve(draft: Draft, *, create: bool) -> tuple[list[Write], dict[int, Effect]]:
    """Its writes, and an empty effect for each target.

    Unless `create`, new names get numbers that no stored chunk has.
    """
    unused = itertools.count(NO_TARGET)
    writes = [Write(ALL_USERS.target, draft.named, {0: draft.named}, draft.retires_others)]
    if draft.retires_others:  # It overrules earlier writes that cannot be undone, too.
        writes.append(Write(KEPT_USERS.target, NOBODY, {}, everyone=True))
    if draft.permanent:
        writes = [Write.adding(source, draft.named) for source in (ALL_USERS, KEPT_USERS)]
    effects = {}
    for kind in Kind.values:
        if not (wanted := {key: a for (of, key), a in draft.assignments.items() if of == kind}):
            continue
        known = names.find_targets(kind, wanted)
        new = {key: a for key, a in wanted.items() if key not in known}
        made = _create(kind, new) if create and new else {key: next(unused) for key in new}
        if kind == Kind.ATTRIBUTE:
            _check_kinds(wanted)
        for key, assignment in wanted.items():
            target = known.get(key) or made[key]
            effects[target] = Effect(kind, assignment.name, created=key in made)
            parts = _numbered_parts(target, assignment, None if create else unused)
            if kind == Kind.EVENT:
                origin = Origin.API if draft.permanent else Origin.LOG
                traced = not draft.permanent or assignment.has_keys
                writes += event_writes(target, assignment.parts, origin, traced=traced)
                _declare(target, assignment, draft, really=create)
            else:
                writes.append(Write(target, assignment.users, parts, assignment.everyone))
            if assignment.group:
                _group(target, assignment, really=create)
    return writes, effects


def event_writes(
    event: int, parts: Mapping[Label, Bitmap], origin: Origin, *, traced: bool
) -> list[Write]:
    """Only bare days and rows are recorded, since the other parts follow from those."""
    writes = []
    for part, users in parts.items():
        source = Source(event, int(part))
        if (layer := periods.layer_of(source.part)) == periods.ROWS:
            writes.append(Write.of_rows(source, users, origin, traced=traced))
        else:
            writes.append(Write.adding(source, users, traced=traced and layer == periods.BARE))
    return writes


def _declare(event: int, assignment: Assignment, draft: Draft, *, really: bool) -> None:
    if assignment.properties and really:
        properties.declare(assignment.name, event, assignment.properties, for_good=draft.permanent)
    elif assignment.properties:
        properties.check(assignment.name, properties.known(event), assignment.properties)


def _create(kind: str, new: dict[str, Assignment]) -> dict[str, int]:
    usual = CHOICE.name if kind == Kind.ATTRIBUTE else ""
    kinds = {key: assignment.holds or usual for key, assignment in new.items()}
    return names.create_targets(kind, {key: a.name for key, a in new.items()}, kinds)


def _group(target: int, assignment: Assignment, *, really: bool) -> None:
    """Never from one group to another, which would change what `only(…)` means for both."""
    group = Target.objects.filter(pk=target).values_list("group", flat=True).first()
    if group and name_key(group) != name_key(assignment.group):
        raise Conflict(
            _("The tag %(name)s is in the group %(group)s. Change that on its page, or the name.")
            % {"name": quoted(assignment.name), "group": quoted(group)}
        )
    if really and not group:
        Target.objects.filter(pk=target).update(group=assignment.group)


def _check_kinds(attributes: dict[str, Assignment]) -> None:
    for key, stored in names.find_holds(attributes).items():
        if attributes[key].holds not in ("", stored):
            raise Conflict(
                _("The attribute %(name)s holds a %(kind)s. Convert it on its page first.")
                % {"name": quoted(attributes[key].name), "kind": TYPES[stored].label}
            )


def _numbered_parts(
    target: int, assignment: Assignment, unused: Iterator[int] | None
) -> dict[int, Bitmap]:
    parts = {label: users for label, users in assignment.parts.items() if users}
    spellings = {key: name for key, name in assignment.spellings.items() if key in parts}
    numbers = names.find_choices(target, spellings)
    if new := {key: name for key, name in spellings.items() if key not in numbers}:
        numbers |= {k: next(unused) for k in new} if unused else names.create_choices(target, new)
    return {numbers[k] if isinstance(k, str) else k: users for k, users in parts.items()}


def tally(merged: Iterable[MergedChunk], effects: dict[int, Effect]) -> Outcome:
    outcome = Outcome(effects=list(effects.values()))
    for chunk in merged:
        if chunk.write.target == ALL_USERS.target:
            outcome.new_users += chunk.gained
            outcome.retired += chunk.lost
        elif chunk.write.target in effects and chunk.write.origin:
            name = effects[chunk.write.target].name
            outcome.occurrences[name] = chunk.rows.plus(outcome.occurrences.get(name, RowCounts()))
        elif chunk.write.target in effects and chunk.write.is_counted:
            effects[chunk.write.target].added += chunk.gained
            effects[chunk.write.target].removed += chunk.lost
            effects[chunk.write.target].replaced += chunk.replaced
    return outcome
