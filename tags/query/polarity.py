"""Whether a condition lets its users into an audience or keeps them out."""

from collections.abc import Iterator

from tags.query import tree
from tags.query.tree import Joiner, Query

_BOTH = frozenset({False, True})


def signed(query: Query) -> Iterator[tuple[tree.Condition, bool]]:
    """Each condition, and whether it is negated: by NOT or `!=`, an odd number of times.

    Under XOR a condition counts both ways, and comes twice.
    """
    waiting = [(query, frozenset({False}))]
    while waiting:
        node, signs = waiting.pop()
        if isinstance(node, tree.Not) or getattr(node, "inverted", False):
            signs = frozenset(not sign for sign in signs)
        if isinstance(node, tree.Not):
            waiting.append((node.query, signs))
        elif isinstance(node, tree.Group | tree.AtLeast):
            odd = isinstance(node, tree.Group) and node.joiner is Joiner.XOR
            waiting += [(part, _BOTH if odd else signs) for part in reversed(node.queries)]
        else:
            yield from ((node, sign) for sign in sorted(signs))
