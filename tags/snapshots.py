"""Audiences frozen at one moment, whole or as a draw, and how they fared against a holdout."""

import secrets

from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.database import reading
from config.errors import Conflict, Refusal, quoted
from tags import audiences, recorded
from tags.bitmaps import sampling
from tags.insights.rates import Comparison, Rate
from tags.models import Draw, Event, Installation, Kind, Snapshot, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store import changes, names
from tags.store.drafts import Draft

MAX_SEED = 2**63 - 1
_MOST_OUTCOMES = 12


def take(
    actor: Actor,
    name: str,
    query: Query,
    size: int | None = None,
    holdout: int = 0,
    seed: int | None = None,
) -> Draw:
    """Without a `size`, everyone but the holdout. Suppressed users are in neither."""
    name = names.clean_name(name)
    with reading():
        users, subjects = audiences.members(tree.exportable(query)), recorded.subjects_of(query)
    seed = secrets.randbelow(10**9) if seed is None else seed
    if min(size or 0, holdout) < 0 or not 0 <= seed <= MAX_SEED:
        raise Refusal(
            _("Size, holdout and seed are whole numbers from 0, the seed up to %s.")
            % f"{MAX_SEED:,}"
        )
    if (size or 0) + holdout > len(users):
        raise Refusal(
            _("%(wanted)s users were asked for, and the audience has %(size)s to draw from.")
            % {"wanted": f"{(size or 0) + holdout:,}", "size": f"{len(users):,}"}
        )
    held, chosen = sampling.draw(users, [holdout, size or 0], seed)
    if size is None:
        chosen = users - held
    draft = Draft()
    parts = {0: chosen | held, tree.InSnapshot.part: chosen, tree.InHoldout.part: held}
    draft.assignment(Kind.SNAPSHOT, name).write(parts[0], dict(parts.items()))
    draw = Draw(query=to_text(query), seed=seed, pool=len(users), taken_by=actor.name)
    draw.count, draw.holdout, draw.subjects = len(chosen), holdout, subjects

    def describe(outcome: changes.Outcome) -> None:
        if not outcome.effects[0].created:
            raise Conflict(_("There is a snapshot %s already. Choose another name.") % quoted(name))
        draw.snapshot = Snapshot.objects.get(key=name_key(name))
        draw.save()

    changes.apply(draft, actor, "snapshot_taken", then=describe, name=name, query=draw.query)
    return draw


def pool(query: Query) -> tuple[int, int]:
    """How many users there are to draw from, and how many more are suppressed."""
    matched, free = audiences.count_each([query, tree.exportable(query)]).counts
    return free, matched - free


def groups(name: str) -> list[Query]:
    return [tree.InSnapshot(name), tree.InHoldout(name)]


def outcomes_since(snapshot: Target) -> list[tree.Did]:
    """Doing each of the most used events, from the day the snapshot was taken."""
    day = timezone.localdate(snapshot.created_at, Installation.get().zone)
    events = Event.objects.order_by("-size", "key")[:_MOST_OUTCOMES]
    return [tree.Did(event.name, tree.DayRange(str(day), "today")) for event in events]


def compare(name: str, outcome: Query) -> Comparison:
    reached = [tree.Group(tree.Joiner.AND, (group, outcome)) for group in groups(name)]
    hits, other_hits, users, others = audiences.count_each([*reached, *groups(name)]).counts
    if not users or not others:
        raise Refusal(_("Comparing needs users in both the snapshot and its holdout."))
    return Comparison(Rate(hits, users), Rate(other_hits, others))
