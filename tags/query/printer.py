"""Tree to query text, such that parsing gives the same tree."""

import regex

from tags.query import tree
from tags.query.names import name_key
from tags.query.tree import Query

KEYWORDS = {"and", "or", "xor", "not", "all", "in", "is", "between"}
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}_]+")
_LITERAL = regex.compile(r"-?[0-9]+(\.[0-9]+)?|[0-9]{4}(-[0-9]{2}){1,2}|today[+-][0-9]+")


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
        case tree.InRange(name, test):
            return f"{spelled(name)} {comparison_text(test)}"
        case tree.IsSet(name, inverted):
            return f"{spelled(name)} IS {'NOT ' if inverted else ''}SET"
        case tree.HasValue(name, (value,), inverted):
            return f"{spelled(name)} {'!=' if inverted else '='} {_value(value)}"
        case tree.HasValue(name, values, False):
            return f"{spelled(name)} IN ({', '.join(map(_value, values))})"
        case tree.Call():
            return query.text()
    raise TypeError(query)


def spelled(name: str) -> str:
    """A name or value as a query holds it."""
    bare = _WORD.fullmatch(name) and name_key(name) not in KEYWORDS
    return name if bare else in_quotes(name)


def in_quotes(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def window_text(window: tree.DayRange | tree.LastDays) -> str:
    if isinstance(window, tree.LastDays):
        return f"last {window.days} {'day' if window.days == 1 else 'days'}"
    return window.start if window.start == window.end else f"{window.start}..{window.end}"


def comparison_text(test: tree.Test) -> str:
    return f"{test.comparison} {' AND '.join(map(_value, test.values))}"


def _value(text: str) -> str:
    return text if _LITERAL.fullmatch(text) else spelled(text)


def _operand(query: Query) -> str:
    # Brackets even where binding would do without: few readers know that AND comes before OR.
    return f"({to_text(query)})" if isinstance(query, tree.Group) else to_text(query)
