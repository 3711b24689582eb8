"""What sets an audience apart from all users, and its split by an attribute or a tag group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, Value
from django.utils.translation import gettext as _

from core.database import batches, reading
from core.errors import NotFound, quoted
from tags.campaigns.rates import Rate
from tags.catalogue import histograms, privacy, search, targets
from tags.engines.embedded import overlaps
from tags.models import Kind, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.query.program import ALL_USERS, Source
from tags.query.tree import Query
from tags.segments import audiences
from tags.store import chunks
from tags.store.catalogue import parse, program_for

# Thousands of groups are compared at once, so a 95% bound would let dozens through by chance.
_Z = 3.0
_FEWEST_USERS = 5
# Added to both shares, so that 0.02% against 0.001% ranks below 40% against 20%.
_DAMPING = 0.01
MOST_TRAITS, FEWEST_TRAITS = 3000, 100
_MOST_CHUNKS = 20_000
# The fields of a `Trait`.
_OF_TAGS = "pk", Value(0), "size", "name"
_OF_CHOICES = "attribute_id", "pk", "size", "name", "attribute__name"


class Trait(NamedTuple):
    """A tag, or one choice of an attribute."""

    source: Source
    stored: int  # With any retired users, so good only for choosing the largest.
    name: str
    owner: str = ""  # The attribute, of a choice.

    @property
    def condition(self) -> Query:
        return tree.HasValue(self.owner, (self.name,)) if self.owner else tree.HasTag(self.name)


@dataclass
class Slice:
    """The users who meet a condition: in the audience, and among all users."""

    condition: Query
    label: str
    inside: Rate
    overall: Rate
    owner: str = ""  # The attribute, of a choice.

    @property
    def lift(self) -> float:
        return self.inside.share / self.overall.share if self.overall.hits else 0.0


class Census:
    """One audience beside all users. Make and use it in one `reading` block."""

    def __init__(self, query: Query) -> None:
        self._query, self._audience = query, audiences.members(query)
        self._everyone = chunks.bitmap(ALL_USERS)
        self.count, self.total = len(self._audience), len(self._everyone)
        affordable = _MOST_CHUNKS // max(len(self._everyone.chunks), 1)
        self.capacity = min(max(affordable, FEWEST_TRAITS), MOST_TRAITS)

    def largest(
        self, tags: QuerySet[Any] | None = None, choices: QuerySet[Any] | None = None
    ) -> tuple[list[Trait], int]:
        """As many as can be counted in good time, and how many there are. Both have a `size`."""
        found: list[Trait] = []
        available = 0
        for things, fields in ((tags, _OF_TAGS), (choices, _OF_CHOICES)):
            if things is not None:
                used = things.filter(size__gt=0).order_by("-size", "pk")
                rows = used.values_list(*fields)[: self.capacity]
                some = [Trait(Source(target, part), *rest) for target, part, *rest in rows]
                available += len(some) if len(some) < self.capacity else used.count()
                found += some
        return sorted(found, key=lambda trait: -trait.stored)[: self.capacity], available

    def slices(self, traits: Sequence[Trait]) -> list[Slice]:
        inside, overall = [0] * len(traits), [0] * len(traits)
        manifest = chunks.manifest([ALL_USERS, *(trait.source for trait in traits)])
        for number, (users, *refs) in manifest.items():
            assert users
            present = {index: ref for index, ref in enumerate(refs) if ref}
            if audience := self._audience.chunk(number):
                for index, hits in zip(
                    present, overlaps(audience, [*present.values()]), strict=True
                ):
                    inside[index] += hits
            # Stored sizes include retired users, of whom an unbroken run of users has none.
            unbroken = users.size if users.size == users.span else 0
            doubtful = [ref for ref in present.values() if ref.span > unbroken]
            current = overlaps(self._everyone.chunk(number), doubtful)
            for index, ref in present.items():
                overall[index] += next(current) if ref.span > unbroken else ref.size
        return [
            Slice(t.condition, t.name, Rate(hits, self.count), Rate(of_all, self.total), t.owner)
            for t, hits, of_all in zip(traits, inside, overall, strict=True)
        ]

    def meeting(self, conditions: dict[str, Query]) -> list[Slice]:
        """A slice for each of these conditions, by label, that any user meets."""
        asked = [q for each in conditions.values() for q in (tree.both(self._query, each), each)]
        counts = batches(audiences.count_each(asked).counts, 2)
        return [
            Slice(condition, label, Rate(hits, self.count), Rate(of_all, self.total))
            for (label, condition), (hits, of_all) in zip(conditions.items(), counts, strict=True)
            if of_all
        ]


@dataclass
class Profile:
    count: int
    total: int
    over: list[Slice]
    under: list[Slice]
    examined: int  # The largest tags and choices, out of those `available`.
    available: int
    unmatched: str  # Why a search left nothing to compare, if it did.


def of(query: Query, limit: int = 10, term: str = "", *, sees_private: bool = False) -> Profile:
    """What the query itself uses is left out: that `vip` users are all `vip` says nothing."""
    with reading():
        census = Census(query)
        used = {source.target for source in program_for([query]).sources}
        tags, choices = _matching(term, sees_private)
        traits, available = census.largest(
            tags.exclude(pk__in=used), choices.exclude(attribute__in=used)
        )
        unmatched = _why_unmatched(term, used, sees_private) if term and not available else ""
        slices = census.slices(traits) if census.count else []
    ranked = sorted(((_sure_lift(s), s) for s in slices), key=lambda pair: pair[0])
    over = [s for lift, s in reversed(ranked) if lift > 1 and s.inside.hits >= _FEWEST_USERS]
    under = [s for lift, s in ranked if lift < 1]
    return Profile(
        census.count, census.total, over[:limit], under[:limit], len(traits), available, unmatched
    )


def _matching(term: str, sees_private: bool) -> tuple[QuerySet[Any], QuerySet[Any]]:
    """Tags, and choices by their own name or their attribute's."""
    choices = search.choices(sees_private)
    for word in name_key(term).split()[:10]:
        choices = choices.filter(Q(key__contains=word) | Q(attribute__key__contains=word))
    return search.matching(Tag.objects.all(), term), choices


def _why_unmatched(term: str, used: set[int], sees_private: bool) -> str:
    tags, choices = _matching(term, sees_private)
    if tags.filter(pk__in=used).exists() or choices.filter(attribute__in=used).exists():
        return _("%s is left out, because the query itself uses it.") % quoted(term)
    if tags.exists() or choices.exists():
        return _("No user has a tag or value named like %s.") % quoted(term)
    if attribute := search.matching(privacy.readable(sees_private), term).first():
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


MOST_ROWS = 50
_MOST_NAMED = 50  # "None of them" spells out every tag of the group.


@dataclass
class Breakdown:
    rows: list[Slice]
    left_out: int  # Values or tags that have users, and no row.


def by_attribute(query: Query, name: str, *, sees_private: bool = False) -> Breakdown:
    """A row for each of its choices, for each range of its values, or for all who have a text."""
    with reading():
        attribute, census = targets.named(Kind.ATTRIBUTE, name), Census(query)
        privacy.require_readable(attribute, sees_private)
        choices = search.choices(sees_private).filter(attribute=attribute)
        traits, available = census.largest(choices=choices)
        found, histogram = _commonest(census, traits, available), histograms.of(attribute)
        bars = [bar for bar in histogram.bars if bar.users] if histogram else []
        ranges: dict[str, Query] = {_label(bar): parse(bar.query) for bar in bars}
        if attribute.type.keeps_text:
            ranges[_("Any value")] = tree.IsSet(attribute.name)
        unset = {_("No value"): tree.IsSet(attribute.name, inverted=True)}
        found.rows += census.meeting(ranges | unset)
    return found


def by_group(query: Query, name: str) -> Breakdown:
    """A user may have several tags of a group, so the rows can add up to more than the audience."""
    with reading():
        if (group := targets.find_group(name)) is None:
            raise NotFound(_("There is no tag group %s.") % quoted(name))
        census = Census(query)
        traits, available = census.largest(tags=Tag.objects.filter(group=group))
        found = _commonest(census, traits, available)
        if 0 < len(traits) == available <= _MOST_NAMED:
            none = tree.Not(tree.joined(tree.Joiner.OR, [trait.condition for trait in traits]))
            found.rows += census.meeting({_("None of them"): none})
    return found


def _commonest(census: Census, traits: list[Trait], available: int) -> Breakdown:
    used = (part for part in census.slices(traits) if part.overall.hits)
    rows = sorted(used, key=lambda part: -part.inside.hits)
    return Breakdown(rows[:MOST_ROWS], len(rows[MOST_ROWS:]) + available - len(traits))


def _label(bar: histograms.Bar) -> str:
    return bar.low if bar.low == bar.high else _("%(low)s to %(high)s") % vars(bar)
