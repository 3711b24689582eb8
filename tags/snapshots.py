"""Audiences frozen at one moment, whole or as a draw, and how they fared against a holdout."""

import math
import secrets
from dataclasses import dataclass
from statistics import NormalDist

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, Refusal, quoted
from tags import audiences
from tags.bitmaps import sampling
from tags.models import Draw, Kind, Snapshot
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store import changes, names
from tags.store.drafts import Draft

MAX_SEED = 2**63 - 1


def take(
    actor: Actor,
    name: str,
    query: Query,
    size: int | None = None,
    holdout: int = 0,
    seed: int | None = None,
) -> Draw:
    """Without a `size`, everyone but the holdout. Suppressed users are in neither."""
    name, users = names.clean_name(name), audiences.members(tree.exportable(query))
    seed = secrets.randbelow(10**9) if seed is None else seed
    if min(size or 0, holdout) < 0 or not 0 <= seed <= MAX_SEED:
        raise Refusal(_("Size, holdout and seed are whole numbers from 0, of up to 18 digits."))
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
    draw.count, draw.holdout = len(chosen), holdout

    def describe(outcome: changes.Outcome) -> None:
        if not outcome.effects[0].created:
            raise Conflict(_("There is a snapshot %s already. Choose another name.") % quoted(name))
        draw.snapshot = Snapshot.objects.get(key=name_key(name))
        draw.save()

    changes.apply(draft, actor, "snapshot_taken", then=describe, name=name, query=draw.query)
    return draw


@dataclass
class Rate:
    hits: int
    users: int

    @property
    def share(self) -> float:
        return self.hits / self.users

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval, which holds for small groups and rates near 0 or 1."""
        z = NormalDist().inv_cdf(0.975)
        middle = self.hits + z**2 / 2
        reach = z * math.sqrt(self.hits * (1 - self.share) + z**2 / 4)
        return (middle - reach) / (self.users + z**2), (middle + reach) / (self.users + z**2)


@dataclass
class Comparison:
    audience: Rate
    holdout: Rate

    @property
    def difference(self) -> float:
        return self.audience.share - self.holdout.share

    @property
    def interval(self) -> tuple[float, float]:
        """Newcombe's 95% interval for the difference, from the two rates' own."""
        (low, high), share = self.audience.interval, self.audience.share
        (other_low, other_high), other = self.holdout.interval, self.holdout.share
        return (
            self.difference - math.hypot(share - low, other_high - other),
            self.difference + math.hypot(high - share, other - other_low),
        )


def compare(name: str, outcome: Query) -> Comparison:
    groups: list[Query] = [tree.InSnapshot(name), tree.InHoldout(name)]
    reached = [tree.Group(tree.Joiner.AND, (group, outcome)) for group in groups]
    hits, other_hits, users, others = audiences.count_each([*reached, *groups]).counts
    if not users or not others:
        raise Refusal(_("Comparing needs users in both the snapshot and its holdout."))
    return Comparison(Rate(hits, users), Rate(other_hits, others))
