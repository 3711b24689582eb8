"""Tree to query text, such that parsing gives the same tree."""

from collections.abc import Callable

import regex

from tags.query import tree
from tags.query.names import name_key
from tags.query.tree import Query

KEYWORDS = {"and", "or", "xor", "not", "all", "in", "is", "between"}
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}_]+")
_LITERAL = regex.compile(r"-?[0-9]+(\.[0-9]+)?|[0-9]{4}(-[0-9]{2}){1,2}|today[+-][0-9]+")


def spelled(name: str) -> str:
    """A name or value as a query holds it."""
    bare = _WORD.fullmatch(name) and name_key(name) not in KEYWORDS
    return name if bare else in_quotes(name)


def to_text(query: Query, spell: Callable[[str], str] = spelled) -> str:
    """`spell` writes the names that are compared."""
    match query:
        case tree.Group(joiner, parts):
            return f" {joiner} ".join(_operand(part, spell) for part in parts)
        case tree.Not(inner):
            return f"NOT {_operand(inner, spell)}"
        case tree.Everyone():
            return "ALL"
        case tree.HasTag(name):
            return spelled(name)
        case tree.InRange(name, test):
            return f"{spell(name)} {comparison_text(test)}"
        case tree.IsSet(name, inverted):
            return f"{spell(name)} IS {'NOT ' if inverted else ''}SET"
        case tree.HasValue(name, (value,), inverted):
            return f"{spell(name)} {'!=' if inverted else '='} {_value(value)}"
        case tree.HasValue(name, values, False):
            return f"{spell(name)} IN ({', '.join(map(_value, values))})"
        case tree.Call():
            return query.text()
    raise TypeError(query)


def in_quotes(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def filter_text(query: Query) -> str:
    return to_text(query, _property)


def event_text(event: tree.Event) -> str:
    text = spelled(event.name)
    text += f"[{filter_text(event.filter)}]" if event.filter else ""
    if not isinstance(event, tree.EventProperty):
        return text
    of = _property(event.of.name)
    return f"{text}.{in_quotes(event.of.name) if of[0].isdigit() else of}"


def window_text(window: tree.Window) -> str:
    match window:
        case tree.LastDays(days):
            return f"last {duration_text(tree.Duration(days, tree.Unit.DAY))}"
        case tree.NextDays(days):
            return f"next {duration_text(tree.Duration(days, tree.Unit.DAY))}"
        case tree.LastTime(length):
            return f"last {duration_text(length)}"
        case tree.DayRange(start, end):
            return start if start == end else f"{start}..{end}"
    raise TypeError(window)


def duration_text(length: tree.Duration) -> str:
    return f"{length.count} {length.unit}{'' if length.count == 1 else 's'}"


def comparison_text(test: tree.Test) -> str:
    return f"{test.comparison} {' AND '.join(map(_value, test.values))}"


def _value(text: str) -> str:
    return text if _LITERAL.fullmatch(text) else spelled(text)


def _property(name: str) -> str:
    """`shipping.city` needs no quotes."""
    words = name.split(".")
    bare = words[1:] and all(spelled(word) == word and not word[0].isdigit() for word in words)
    return name if bare else spelled(name)


def _operand(query: Query, spell: Callable[[str], str]) -> str:
    # Brackets even where binding would do without: few readers know that AND comes before OR.
    text = to_text(query, spell)
    return f"({text})" if isinstance(query, tree.Group) else text
