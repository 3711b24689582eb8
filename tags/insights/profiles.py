"""What sets an audience apart: the tags and choices it has more, or less, than all users do."""

from dataclasses import dataclass

from django.db.models import Q

from config.database import reading
from tags import search
from tags.insights.traits import Census, Slice
from tags.models import Tag
from tags.query.names import name_key
from tags.query.tree import Query
from tags.store.catalogue import program_for

# Thousands of groups are compared at once, so a 95% bound would let dozens through by chance.
_Z = 3.0
_FEWEST_USERS = 5
# Added to both shares, so that 0.02% against 0.001% ranks below 40% against 20%.
_DAMPING = 0.01


@dataclass
class Profile:
    count: int
    total: int
    over: list[Slice]
    under: list[Slice]
    examined: int  # The largest tags and choices, out of those `available`.
    available: int


def of(query: Query, limit: int = 10, term: str = "") -> Profile:
    """What the query itself uses is left out: that `vip` users are all `vip` says nothing."""
    with reading():
        census = Census(query)
        used = {source.target for source in program_for([query]).sources}
        tags = search.matching(Tag.objects.exclude(pk__in=used), term)
        choices = search.choices().exclude(attribute__in=used)
        if key := name_key(term):
            choices = choices.filter(Q(key__contains=key) | Q(attribute__key__contains=key))
        traits, available = census.largest(tags, choices)
        slices = census.slices(traits) if census.count else []
    ranked = sorted(((_sure_lift(s), s) for s in slices), key=lambda pair: pair[0])
    over = [s for lift, s in reversed(ranked) if lift > 1 and s.inside.hits >= _FEWEST_USERS]
    under = [s for lift, s in ranked if lift < 1]
    return Profile(census.count, census.total, over[:limit], under[:limit], len(traits), available)


def _sure_lift(part: Slice) -> float:
    """The ratio of the shares at the cautious end of its confidence interval, or 1 if in doubt."""
    if part.overall.hits in (0, part.overall.users):
        return 1
    low, high = part.inside.bounds(_Z)
    cautious = min(max(part.overall.share, low), high)
    return (cautious + _DAMPING) / (part.overall.share + _DAMPING)
