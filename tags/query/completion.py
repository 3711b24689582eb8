"""What is being typed at the end of an unfinished query, where that is about an event."""

import re
from typing import Literal, NamedTuple

from tags.query.functions import FUNCTIONS
from tags.query.names import name_key
from tags.query.printer import KEYWORDS

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"?|[\w.]+|!=|\S', re.DOTALL)
_QUOTED = re.compile(r'"((?:\\.|[^"\\])*)("?)', re.DOTALL)
_PLAIN = str.maketrans("（）［］【】，．。＝！“”", '()[][],..=!""')
_BEFORE_A_PROPERTY = {"[", "(", "and", "or", "xor", "not"}


class Wanted(NamedTuple):
    kind: Literal["event", "property", "filter", "value"]  # A property follows a dot or is in [].
    typed: str  # As it stands at the end of the text, for the whole name to take its place.
    event: str = ""
    property: str = ""

    def term(self) -> str:
        return _unquoted(self.typed.translate(_PLAIN))


def wanted(text: str) -> Wanted | None:
    plain = text.translate(_PLAIN)
    tokens, typed = _TOKEN.findall(plain), ""
    if tokens and plain.endswith(tokens[-1]) and _is_unfinished(tokens[-1]):
        typed = text[-len(tokens.pop()) :]
    opened, closed = list[int](), 0  # The places of open brackets, and of the last closed "[".
    for place, token in enumerate(tokens):
        if token in ("(", "["):
            opened.append(place)
        elif token in (")", "]") and opened:
            closed = opened.pop()
    if filters := [place for place in opened if place and tokens[place] == "["]:
        return _in_filter(tokens, opened[-1], _unquoted(tokens[filters[-1] - 1]), typed)
    if not (
        opened and opened[-1] and (function := FUNCTIONS.get(name_key(tokens[opened[-1] - 1])))
    ):
        return None
    syntaxes = [argument.syntax for argument in function.arguments]
    if syntaxes[0] == "property":
        start, dot, _rest = typed.translate(_PLAIN).partition(".")
        if dot and not typed.translate(_PLAIN).startswith('"'):
            event = start or tokens[closed - 1 if tokens[-1] == "]" else -1]
            return Wanted("property", typed[len(start) + 1 :], _unquoted(event))
    second = syntaxes[0] == "start" and tokens[-1] == "," and not typed[:1].isdigit()
    first = syntaxes[0] in ("event", "property", "start") and opened[-1] == len(tokens) - 1
    return Wanted("event", typed) if first or second else None


def _in_filter(tokens: list[str], opened: int, event: str, typed: str) -> Wanted | None:
    before = name_key(tokens[-1])
    if before in ("=", "!=") and name_key(tokens[-2]) not in ("<", ">", *KEYWORDS):
        return Wanted("value", typed, event, _unquoted(tokens[-2]))
    if before in ("(", ",") and name_key(tokens[opened - 1]) == "in":
        return Wanted("value", typed, event, _unquoted(tokens[opened - 2]))
    is_test = name_key(" ".join(tokens[-2:])) == "is not" or name_key(tokens[-3:][0]) == "between"
    return Wanted("filter", typed, event) if before in _BEFORE_A_PROPERTY and not is_test else None


def _is_unfinished(token: str) -> bool:
    quoted = _QUOTED.match(token)
    return not quoted[2] if quoted else bool(re.match(r"[\w.]", token))


def _unquoted(token: str) -> str:
    quoted = _QUOTED.match(token)
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else token
