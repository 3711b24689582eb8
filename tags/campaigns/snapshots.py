"""Audiences frozen at one moment, whole or as a draw, and how they fared against a holdout."""

import secrets

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import reading
from core.errors import Conflict, Refusal, quoted
from tags import changes
from tags.attribute_types.number import NUMBER
from tags.bitmaps import sampling
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.campaigns import means
from tags.campaigns.rates import Comparison, Rate
from tags.models import Draw, Event, Installation, Kind, Snapshot, Target
from tags.query import functions, tree
from tags.query.functions.measures import Sum
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences, past_queries
from tags.segments.asked import parse_checked
from tags.store import id_planes, names
from tags.store.catalogue import BadQuery, SqlCatalogue, parse_measure
from tags.store.drafts import Draft
from tags.store.id_planes import IdPlanes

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
        users, subjects = audiences.members(tree.exportable(query)), past_queries.subjects_of(query)
        numbers = _lot_numbers(users)
    seed = secrets.randbelow(10**9) if seed is None else seed
    if min(size or 0, holdout) < 0 or not 0 <= seed <= MAX_SEED:
        raise Refusal(
            _("Size, holdout and seed are whole numbers from 0, the seed up to %s.")
            % f"{MAX_SEED:,}"
        )
    if (size or 0) + holdout > len(users):
        raise Refusal(
            _("%(wanted)s users were asked for, and the audience has %(size)s to draw from.")
            % {"wanted": f"{(size or 0) + holdout:,}", "size": f"{len(users):,}"},
            field="size" if size else "holdout",
        )
    held, chosen = sampling.draw(users, [holdout, size or 0], seed, numbers)
    if size is None:
        chosen = users - held
    draft = Draft()
    parts = {0: chosen | held, functions.InSnapshot.part: chosen, functions.InHoldout.part: held}
    draft.assignment(Kind.SNAPSHOT, name).write(parts[0], dict(parts.items()))
    draw = Draw(query=to_text(query), seed=seed, pool=len(users), taken_by=actor.name)
    draw.count, draw.holdout, draw.subjects = len(chosen), holdout, subjects

    with changes.applying(draft, actor, "snapshot_taken", name=name, query=draw.query) as outcome:
        if not outcome.effects[0].created:
            raise Conflict(
                _("There is a snapshot %s already. Choose another name.") % quoted(name),
                field="name",
            )
        draw.snapshot = Snapshot.objects.get(key=name_key(name))
        draw.save()
    return draw


def _lot_numbers(users: Bitmap) -> dict[int, Integers]:
    """An integer draws by its ID, so that where it is stored changes no winner."""
    found = {}
    for number, refs in id_planes.manifest().items():
        if bits := users.chunk(number):
            planes, found[number] = IdPlanes.load(refs), positions_of(number, bits)
            found[number][planes.users.holds(bits.offsets())] = planes.ids(bits & planes.users)
    return found


def pool(query: Query) -> tuple[int, int]:
    """How many users there are to draw from, and how many more are suppressed."""
    matched, free = audiences.count_each([query, tree.exportable(query)]).counts
    return free, matched - free


def groups(name: str) -> list[Query]:
    return [functions.InSnapshot(name), functions.InHoldout(name)]


def outcomes_since(snapshot: Target) -> list[functions.Did]:
    """Doing each of the most used events, from the day the snapshot was taken."""
    day = timezone.localdate(snapshot.created_at, Installation.get().zone)
    events = Event.listed().order_by("-size", "key")[:_MOST_OUTCOMES]
    return [functions.Did(event.name, tree.DayRange(str(day), "today")) for event in events]


def sums_since(snapshot: Target, *, sees_private: bool) -> list[Sum]:
    """Of each number property of those events."""
    catalogue = SqlCatalogue()
    sums = [
        Sum(did.name, did.window, of=tree.Property(each.name))
        for did in outcomes_since(snapshot)
        for _key, each in sorted(catalogue.properties(did).items())
        if each.holds == NUMBER.name and (sees_private or not each.is_private)
    ]
    return sums[:_MOST_OUTCOMES]


def result(actor: Actor, name: str, outcome: str) -> Comparison | means.Means:
    """The outcome is a query, or a measure alone, such as `sum(purchase.amount, 2024-05)`."""
    try:
        measure = parse_measure(outcome)
    except BadQuery:
        return compare(name, parse_checked(actor, outcome))
    parse_checked(actor, to_text(measure))  # For what it refuses.
    with reading():
        return means.compare(measure, *map(audiences.members, groups(name)))


def compare(name: str, outcome: Query) -> Comparison:
    reached = [tree.both(group, outcome) for group in groups(name)]
    hits, other_hits, users, others = audiences.count_each([*reached, *groups(name)]).counts
    if not users or not others:
        raise Refusal(_("Comparing needs users in both the snapshot and its holdout."))
    return Comparison(Rate(hits, users), Rate(other_hits, others))
