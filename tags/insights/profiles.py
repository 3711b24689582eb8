"""What sets an audience apart: the tags and choices it has more, or less, than all users do."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from config.database import reading
from config.errors import quoted
from tags import search
from tags.insights.traits import Census, Slice
from tags.models import Attribute, Tag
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
    unmatched: str  # Why a search left nothing to compare, if it did.


def of(query: Query, limit: int = 10, term: str = "") -> Profile:
    """What the query itself uses is left out: that `vip` users are all `vip` says nothing."""
    with reading():
        census = Census(query)
        used = {source.target for source in program_for([query]).sources}
        tags, choices = _matching(term)
        traits, available = census.largest(
            tags.exclude(pk__in=used), choices.exclude(attribute__in=used)
        )
        unmatched = _why_unmatched(term, used) if term and not available else ""
        slices = census.slices(traits) if census.count else []
    ranked = sorted(((_sure_lift(s), s) for s in slices), key=lambda pair: pair[0])
    over = [s for lift, s in reversed(ranked) if lift > 1 and s.inside.hits >= _FEWEST_USERS]
    under = [s for lift, s in ranked if lift < 1]
    return Profile(
        census.count, census.total, over[:limit], under[:limit], len(traits), available, unmatched
    )


def _matching(term: str) -> tuple[QuerySet[Any], QuerySet[Any]]:
    """Tags, and choices by their own name or their attribute's."""
    choices = search.choices()
    for word in name_key(term).split()[:10]:
        choices = choices.filter(Q(key__contains=word) | Q(attribute__key__contains=word))
    return search.matching(Tag.objects.all(), term), choices


def _why_unmatched(term: str, used: set[int]) -> str:
    tags, choices = _matching(term)
    if tags.filter(pk__in=used).exists() or choices.filter(attribute__in=used).exists():
        return _("%s is left out, because the query itself uses it.") % quoted(term)
    if tags.exists() or choices.exists():
        return _("No user has a tag or value named like %s.") % quoted(term)
    if attribute := search.matching(Attribute.objects.all(), term).first():
        said = _("Only tags and choices are compared here. Choose %s under “Break down by”.")
        return said % quoted(attribute.name)
    return _("No tag or value has %s in its name.") % quoted(term)


def _sure_lift(part: Slice) -> float:
    """The ratio of the shares at the cautious end of its confidence interval, or 1 if in doubt."""
    if part.overall.hits in (0, part.overall.users):
        return 1
    low, high = part.inside.bounds(_Z)
    cautious = min(max(part.overall.share, low), high)
    return (cautious + _DAMPING) / (part.overall.share + _DAMPING)
