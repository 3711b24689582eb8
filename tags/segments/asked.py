"""The one way in for a query that a user or a program wrote. Stored text takes `parse`."""

from functools import lru_cache
from typing import NamedTuple

from accounts.roles import Actor, Right
from tags.query import tree
from tags.query.functions import sequences
from tags.query.tree import Query
from tags.store import programs, stamps, unknown_values
from tags.store.catalogue import SqlCatalogue, parse


class _Parsed(NamedTuple):
    query: Query
    may_be_private: bool
    may_negate_values: bool
    unsettled: bool


def parse_checked(actor: Actor, text: str, *, deferred: bool = False) -> Query:
    """Refuses a condition that is private to others, and a negated value that never was.

    `deferred` saves a statement where the query is only counted, at once. It may then come as
    `PublicOnly`, which leaves the first refusal to the compiler.
    """
    query, may_be_private, may_negate_values, unsettled = _parsed(text)
    if unsettled:
        query = sequences.settled(query, SqlCatalogue())
    guarded = may_be_private and not actor.can(Right.PRIVATE)
    if not may_negate_values and (deferred or not guarded):
        return tree.PublicOnly(query) if guarded else query

    def check(catalogue: SqlCatalogue) -> None:
        if guarded:  # First, since the other refusal names values.
            catalogue.require_public(query)
        unknown_values.check(query)

    # While the names' stamp stays, choices are only added, so a query that passed still does.
    programs.using((text, guarded), check, lambda _none, state: stamps.confirm(state))
    return query


def require_readable(actor: Actor, query: Query) -> None:
    """For a query that did not come as text, such as the builder's."""
    if not actor.can(Right.PRIVATE):
        SqlCatalogue().require_public(query)


@lru_cache(maxsize=256)
def _parsed(text: str) -> _Parsed:
    query = parse(text)
    unsettled = sequences.may_start_at_date(query)
    return _Parsed(
        query,
        unsettled
        or any(named.refers_to == "attribute" for named in tree.named(query))
        or any(event.properties() for event in tree.events(query)),
        unknown_values.may_refuse(query),
        unsettled,
    )
