"""Tree to query text, such that parsing gives the same tree."""

import regex

from tags.query import tree
from tags.query.names import name_key
from tags.query.parser import KEYWORDS
from tags.query.tree import Query

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}_]+")


def to_text(query: Query) -> str:
    match query:
        case tree.Group(joiner, parts):
            return f" {joiner} ".join(map(_operand, parts))
        case tree.Not(inner):
            return f"NOT {_operand(inner)}"
        case tree.Everyone():
            return "ALL"
        case tree.HasTag(name):
            return spelled(name)
        case tree.InSegment(name):
            return f"segment({_in_quotes(name)})"
        case tree.IsSet(name, inverted):
            return f"{spelled(name)} IS {'NOT ' if inverted else ''}SET"
        case tree.HasValue(name, (value,), inverted):
            return f"{spelled(name)} {'!=' if inverted else '='} {spelled(value)}"
        case tree.HasValue(name, values, False):
            return f"{spelled(name)} IN ({', '.join(map(spelled, values))})"
    raise TypeError(query)


def spelled(name: str) -> str:
    """A name or value as a query holds it."""
    bare = _WORD.fullmatch(name) and name_key(name) not in KEYWORDS
    return name if bare else _in_quotes(name)


def _in_quotes(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _operand(query: Query) -> str:
    # Brackets even where binding would do without: few readers know that AND comes before OR.
    return f"({to_text(query)})" if isinstance(query, tree.Group) else to_text(query)
