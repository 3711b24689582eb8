"""Joining queries the way a person would write them."""

from tags.query import tree
from tags.query.tree import Joiner, Query


def all_of(*queries: Query) -> Query:
    """One flat AND, without ALL or repeats, so that it opens in the builder as one list."""
    parts: list[Query] = []
    for query in queries:
        match query:
            case tree.Group(Joiner.AND, inner):
                parts += inner
            case _:
                parts.append(query)
    kept = [part for part in dict.fromkeys(parts) if part != tree.Everyone()]
    return tree.joined(Joiner.AND, kept) if kept else tree.Everyone()
