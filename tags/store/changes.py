"""Making a change: all or nothing, numbered, and recorded."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db import connection

from config.accounts.roles import Actor
from config.database import reading
from tags.bitmaps.bitmap import Bitmap
from tags.models import Change, Hold, Kind
from tags.query.program import ALL_USERS, Source
from tags.store import holds, names
from tags.store.drafts import Assignment, Draft
from tags.store.lock import writing
from tags.store.merging import MergedChunk, Merger, Write
from tags.store.writer import Writer

KEPT_USERS = Source(-2)  # Named by a write that cannot be undone, so no undo may remove them.

_STAGE_FROM_CHUNKS = 400


@dataclass
class Effect:
    """What a change does to one tag or attribute."""

    kind: str
    name: str
    created: bool
    added: int = 0  # Users who gain the tag, or get a value other than the one they had.
    removed: int = 0  # Users who lose the tag, or are left with no value.


@dataclass
class Outcome:
    change: int | None = None
    new_users: int = 0
    effects: list[Effect] = field(default_factory=list)


def record(actor: Actor, action: str, users: int | None = None, **details: Any) -> Change:
    """Enter a change in the history. Call while `writing`."""
    return Change.objects.create(
        actor=actor.name, via=actor.via, action=action, details=details, users=users
    )


def preview(draft: Draft) -> Outcome:
    """What `apply` would do now."""
    with reading():
        writes, effects = _resolve(draft, create=False)
        return _tally(Merger().run(writes), effects)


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
    writer = Writer(Hold.objects.create().pk if staging else None)
    try:
        if staging:
            writer.stage(_resolve(draft, create=False)[0])
        touched = draft.named
        for assignment in draft.assignments.values():
            if unnamed := assignment.users - touched:
                touched |= unnamed
        with writing():
            writes, effects = _resolve(draft, create=True)
            merged = writer.merge(writes)
            outcome = _tally(merged, effects)
            totals = {
                "new_users": outcome.new_users,
                "added": sum(effect.added for effect in outcome.effects),
                "removed": sum(effect.removed for effect in outcome.effects),
            }
            outcome.change = record(actor, action, len(touched), **totals, **details).pk
            writer.commit(merged, outcome.change)
            then(outcome)
    finally:
        if writer.hold is not None:
            holds.release(writer.hold)
    return outcome


def keep_users(users: Bitmap) -> None:
    """Make these users exist, for good and with no change record."""
    with writing():
        writes = [Write(source.target, users, {0: users}) for source in (ALL_USERS, KEPT_USERS)]
        writer = Writer(traced=False)
        writer.commit(writer.merge(writes))


def _resolve(draft: Draft, *, create: bool) -> tuple[list[Write], dict[int, Effect]]:
    """Unless `create`, new names get numbers that no stored chunk has."""
    unused = itertools.count(2**62)
    writes = [Write(ALL_USERS.target, draft.named, {0: draft.named})]
    effects = {}
    for kind in Kind.values:
        wanted = {key: a for (of, key), a in draft.assignments.items() if of == kind}
        known = names.find_targets(kind, wanted)
        new = {key: a.name for key, a in wanted.items() if key not in known}
        made = names.create_targets(kind, new) if create else {key: next(unused) for key in new}
        for key, assignment in wanted.items():
            target = known.get(key) or made[key]
            effects[target] = Effect(kind, assignment.name, created=key in made)
            parts = _numbered_parts(target, assignment, None if create else unused)
            writes.append(Write(target, assignment.users, parts, assignment.everyone))
    return writes, effects


def _numbered_parts(
    target: int, assignment: Assignment, unused: Iterator[int] | None
) -> dict[int, Bitmap]:
    parts = {label: users for label, users in assignment.parts.items() if users}
    spellings = {key: name for key, name in assignment.spellings.items() if key in parts}
    numbers = names.find_choices(target, spellings)
    if new := {key: name for key, name in spellings.items() if key not in numbers}:
        numbers |= {k: next(unused) for k in new} if unused else names.create_choices(target, new)
    return {numbers[k] if isinstance(k, str) else k: users for k, users in parts.items()}


def _tally(merged: Iterable[MergedChunk], effects: dict[int, Effect]) -> Outcome:
    outcome = Outcome(effects=list(effects.values()))
    for chunk in merged:
        for part, merge in chunk.parts.items():
            if chunk.target == ALL_USERS.target:
                outcome.new_users += merge.added
                continue
            effect = effects[chunk.target]
            if part == 0:
                effect.removed += merge.removed
            if part != 0 or effect.kind == Kind.TAG:
                effect.added += merge.added
    return outcome
