"""Which users several audiences share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal
from tags.query import tree
from tags.query.tree import Joiner, Query
from tags.segments import audiences
from tags.store.catalogue import program_for

MOST_AUDIENCES = 8
MOST_CIRCLES = 3


def all_of(*queries: Query) -> Query:
    """One flat AND, without ALL or repeats, so that it opens in the builder as one list."""
    parts: list[Query] = []
    for query in queries:
        is_and = isinstance(query, tree.Group) and query.joiner is Joiner.AND
        parts += query.parts if is_and else [query]
    kept = [part for part in dict.fromkeys(parts) if part != tree.Everyone()]
    return tree.joined(Joiner.AND, kept) if kept else tree.Everyone()


@dataclass
class Region:
    within: tuple[int, ...]  # The audiences that its users are in, by index.
    query: Query
    users: int


@dataclass
class Overlap:
    sizes: list[int]
    union: Region
    # For a Venn diagram, the users in exactly these audiences. For more, those in each pair.
    regions: list[Region]
    total: int


def joined_by(queries: list[Query], another: Query) -> list[Query]:
    """The audiences to compare, with one more if it is new and can be counted."""
    if another in queries:
        return queries
    if len(queries) >= MOST_AUDIENCES:
        raise Refusal(_("Up to %s audiences can be compared. Remove one first.") % MOST_AUDIENCES)
    with reading():
        program_for([another])
    return [*queries, another]


def of(queries: Sequence[Query]) -> Overlap:
    indexes, wanted = range(len(queries)), {}
    venn = len(queries) <= MOST_CIRCLES
    for size in range(1, len(queries) + 1) if venn else [2]:
        for within in combinations(indexes, size):
            outside = [tree.Not(queries[i]) for i in indexes if venn and i not in within]
            wanted[within] = all_of(*(queries[i] for i in within), *outside)
    union = tree.joined(tree.Joiner.OR, list(queries))
    found = audiences.count_each([union, *queries, *wanted.values()])
    in_any, *counts = found.counts
    counted = zip(wanted.items(), counts[len(queries) :], strict=True)
    regions = [Region(within, query, users) for (within, query), users in counted]
    return Overlap(counts[: len(queries)], Region((), union, in_any), regions, found.total)
