"""Making a change: all or nothing, numbered, and recorded."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import connection
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.roles import Actor, Right, Role
from config.database import execute_in, reading
from config.errors import Conflict, Forbidden, quoted
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.models import Change, Hold, Holds, Installation, Kind, Target
from tags.query.names import name_key
from tags.query.program import ALL_USERS, Source
from tags.store import days, holds, names, safeguards, tombstones
from tags.store.drafts import NOBODY, Assignment, Draft
from tags.store.lock import writing
from tags.store.merging import MergedChunk, Merger, Write
from tags.store.writer import Writer

KEPT_USERS = Source(-2)  # Named by a write that cannot be undone, so no undo may remove them.

_STAGE_FROM_CHUNKS = 400
_SIFT_FROM_USERS = 10_000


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

    @property
    def totals(self) -> dict[str, int]:
        return {
            "new_users": self.new_users,
            "retired": self.retired,
            "added": sum(effect.added for effect in self.effects),
            "removed": sum(effect.removed for effect in self.effects),
        }


def record(actor: Actor, action: str, users: int | None = None, **details: Any) -> Change:
    """Enter a change in the history. Call while `writing`."""
    return Change.objects.create(
        actor=actor.name, via=actor.via, action=action, details=details, users=users
    )


def preview(draft: Draft) -> Outcome:
    """What `apply` would do now."""
    with reading():
        for step in draft.last_steps:
            step()
        digests = tombstones.among(draft.touched if draft.keeps_erased else draft.named)
        erased = Bitmap.of(list(digests)) if draft.keeps_erased else NOBODY
        asked, effects = _resolve(draft.without(erased), create=False)
        writes, kept = safeguards.keeping_suppression(draft, asked)
        outcome = tally(Merger().run(writes), effects)
        # Whoever returns would be put back into their suppressing tags first.
        back = {w.target: w.users for w in tombstones.suppression_of({} if erased else digests)}
    for write in (write for write in asked if write.target in back):
        leaving = safeguards.leaving(back[write.target], write)
        effects[write.target].added -= len(back[write.target] & write.parts.get(0, NOBODY))
        if draft.keeps_suppression:
            kept |= leaving
        else:
            effects[write.target].removed += len(leaving)
    return replace(outcome, kept_suppressed=len(kept), erased=len(erased))


def apply(
    draft: Draft,
    actor: Actor,
    action: str,
    *,
    then: Callable[[Outcome], None] = lambda outcome: None,
    **details: Any,
) -> Outcome:
    """Make the change. `then` runs inside its transaction, and cancels it by raising."""
    pieces = len(draft.named.chunks) + sum(
        len(users.chunks)
        for assignment in draft.assignments.values()
        for users in (assignment.users, *assignment.parts.values())
    )
    staging = pieces >= _STAGE_FROM_CHUNKS and not connection.in_atomic_block
    writer = Writer(Hold.objects.create().pk if staging else None, draft.began)
    touched = draft.touched
    doubtful, expected = touched if draft.keeps_erased else draft.named, NOBODY
    if len(doubtful) > _SIFT_FROM_USERS:  # Most of the search for erased IDs needs no lock.
        with reading():
            doubtful = Bitmap.of(list(tombstones.among(doubtful)))
        expected = doubtful if draft.keeps_erased else NOBODY
    remaining = draft.without(expected)
    try:
        if staging:
            writer.stage(_resolve(remaining, create=False)[0])
        with writing():
            for step in draft.last_steps:
                step()
            erased, returning = safeguards.meet_erased(draft, touched, doubtful)
            if erased != expected or draft.last_steps:
                remaining = draft.without(erased)
            writes, effects = _resolve(remaining, create=True)
            safeguards.note_new_tags(draft, erased)
            writes, kept = safeguards.keeping_suppression(draft, writes)
            merged = writer.merge(writes)
            outcome = replace(tally(merged, effects), kept_suppressed=len(kept), erased=len(erased))
            if actor.role != Role.APP:  # The customer's own back end is where users opt in again.
                details |= guard_suppression(actor, [t for t, e in effects.items() if e.removed])
            written = len(touched) - len(erased) if any(c.written for c in merged) else 0
            outcome.change = record(actor, action, written, **outcome.totals, **details).pk
            audit_suppression(actor, outcome)
            writer.commit(merged, outcome.change)
            tombstones.note_return(returning.values(), outcome.change)
            _note(effects, outcome.change)
            if outcome.retired:
                Installation.objects.update(has_retired=True)
            for sequel in draft.afterwards:
                sequel(outcome.change)
            then(outcome)
    finally:
        if writer.hold is not None:
            holds.release(writer.hold)
    return outcome


def guard_suppression(actor: Actor, losing: Iterable[int]) -> dict[str, list[str]]:
    """Call while `writing` takes users out of these targets. Returns details for the record."""
    sql = "SELECT name FROM tags_target WHERE suppress AND id IN ({})"
    lifted = [name for (name,) in execute_in(sql, losing)]
    if lifted and not actor.can(Right.ADMIN):
        raise Forbidden(
            _("The tag %s keeps its users out of exports. Only an admin may take users out of it.")
            % quoted(lifted[0])
        )
    return {"unsuppressed": lifted} if lifted else {}


def audit_suppression(actor: Actor, outcome: Outcome) -> None:
    """Enter in the audit log each suppressing tag that a change has taken users out of."""
    tags = [effect for effect in outcome.effects if effect.kind == Kind.TAG]
    lost = {name_key(tag.name): tag.removed for tag in tags if tag.removed}
    sql = "SELECT key, name FROM tags_target WHERE suppress AND key IN ({})"
    for key, name in execute_in(sql, lost):
        audit.record(actor, "users_unsuppressed", name=name, users=lost[key], change=outcome.change)


def keep_users(users: Bitmap, also: Iterable[Write] = ()) -> None:
    """Make these users exist, for good and with no change record."""
    with writing():
        writes = [Write.adding(source, users) for source in (ALL_USERS, KEPT_USERS)]
        safeguards.return_for_good(users)
        writer = Writer()
        writer.commit(writer.merge([*writes, *also]))


def _resolve(draft: Draft, *, create: bool) -> tuple[list[Write], dict[int, Effect]]:
    """Unless `create`, new names get numbers that no stored chunk has."""
    unused = itertools.count(2**62)
    writes = [Write(ALL_USERS.target, draft.named, {0: draft.named}, draft.retires_others)]
    if draft.retires_others:  # It overrules earlier writes that cannot be undone, too.
        writes.append(Write(KEPT_USERS.target, NOBODY, {}, everyone=True))
    effects = {}
    for kind in Kind.values:
        wanted = {key: a for (of, key), a in draft.assignments.items() if of == kind}
        known = names.find_targets(kind, wanted)
        new = {key: a for key, a in wanted.items() if key not in known}
        made = _create(kind, new) if create else {key: next(unused) for key in new}
        if kind == Kind.ATTRIBUTE:
            _check_kinds(wanted)
        for key, assignment in wanted.items():
            target = known.get(key) or made[key]
            effects[target] = Effect(kind, assignment.name, created=key in made)
            parts = _numbered_parts(target, assignment, None if create else unused)
            if kind == Kind.EVENT:
                writes += [
                    Write.adding(Source(target, part), users, traced=periods.is_day(part))
                    for part, users in parts.items()
                ]
            else:
                writes.append(Write(target, assignment.users, parts, assignment.everyone))
            if assignment.group:
                _group(target, assignment, really=create)
    return writes, effects


def _create(kind: str, new: dict[str, Assignment]) -> dict[str, int]:
    usual = Holds.CHOICE if kind == Kind.ATTRIBUTE else ""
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
                % {"name": quoted(attributes[key].name), "kind": Holds(stored).label}
            )


def _note(effects: dict[int, Effect], change: int) -> None:
    created = [target for target, effect in effects.items() if effect.created]
    execute_in("UPDATE tags_target SET created_in = %s WHERE id IN ({})", created, change)
    if events := [target for target, effect in effects.items() if effect.kind == Kind.EVENT]:
        days.note_arrival(events)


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
        elif chunk.write.target in effects and not chunk.write.is_roll_up:
            effects[chunk.write.target].added += chunk.gained
            effects[chunk.write.target].removed += chunk.lost
            effects[chunk.write.target].replaced += chunk.replaced
    return outcome
