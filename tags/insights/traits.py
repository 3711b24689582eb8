"""Counting many tags and choices inside one audience, and among all users, with bounded work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet

from tags import audiences
from tags.bitmaps.bitmap import Bitmap
from tags.insights import masks
from tags.insights.masks import Mask
from tags.insights.rates import Rate
from tags.query import tree
from tags.query.program import ALL_USERS, Source
from tags.query.tree import Query
from tags.store import chunks

MOST_TRAITS, FEWEST_TRAITS = 3000, 100
_MOST_CHUNKS = 20_000


class Trait(NamedTuple):
    """A tag, or one choice of an attribute."""

    source: Source
    condition: tree.HasTag | tree.HasValue
    stored: int  # With any retired users, so good only for choosing the largest.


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
        self._audience: Bitmap = audiences.members(query)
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
        for things, read in ((tags, _tags), (choices, _choices)):
            if things is not None:
                used = things.filter(size__gt=0).order_by("-size", "pk")
                some = read(used[: self.capacity])
                available += len(some) if len(some) < self.capacity else used.count()
                found += some
        return sorted(found, key=lambda trait: -trait.stored)[: self.capacity], available

    def slices(self, traits: Sequence[Trait]) -> list[Slice]:
        inside, overall = [0] * len(traits), [0] * len(traits)
        manifest = chunks.manifest([ALL_USERS, *(trait.source for trait in traits)])
        for number, (users, *refs) in manifest.items():
            assert users
            audience, everyone = (Mask(b.chunk(number)) for b in (self._audience, self._everyone))
            # Stored sizes include retired users, of whom an unbroken run of users has none.
            unbroken = users.size if users.size == users.span else 0
            present = {index: ref for index, ref in enumerate(refs) if ref}
            loaded = masks.converted.load(list(present.values()))
            for (index, ref), held in zip(present.items(), loaded, strict=True):
                inside[index] += audience.count(held)
                overall[index] += ref.size if ref.span <= unbroken else everyone.count(held)
        return [
            self.slice(trait.condition, *_words(trait), hits=hits, of_all=of_all)
            for trait, hits, of_all in zip(traits, inside, overall, strict=True)
        ]

    def slice(
        self, condition: Query, label: str, owner: str = "", *, hits: int, of_all: int
    ) -> Slice:
        return Slice(condition, label, Rate(hits, self.count), Rate(of_all, self.total), owner)


def _tags(tags: QuerySet[Any]) -> list[Trait]:
    rows: Iterable[Any] = tags.values_list("pk", "name", "size")
    return [Trait(Source(pk), tree.HasTag(name), size) for pk, name, size in rows]


def _choices(choices: QuerySet[Any]) -> list[Trait]:
    rows = choices.values_list("attribute_id", "pk", "attribute__name", "name", "size")
    return [
        Trait(Source(target, part), tree.HasValue(owner, (name,)), size)
        for target, part, owner, name, size in rows
    ]


def _words(trait: Trait) -> tuple[str, str]:
    if isinstance(trait.condition, tree.HasValue):
        return trait.condition.values[0], trait.condition.name
    return trait.condition.name, ""
