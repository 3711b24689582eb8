"""Query text to tree."""

import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from tags.query import tree
from tags.query.building import IS_WHAT, Builder, place
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.tree import Query

MAX_LENGTH = 100_000
MAX_NESTING = 40
MAX_CONDITIONS = 1_000

KEYWORDS = {
    **{word: f"_{word.upper()}" for word in ("and", "or", "xor", "in", "is", "between")},
    "not": "NOT",
    "all": "ALL",
}
_FUNCTIONS = {
    **dict.fromkeys(tree.SAVED, "SAVED"),
    **dict.fromkeys(tree.HAPPENED, "HAPPENED"),
    **dict.fromkeys(tree.MEASURED, "MEASURED"),
    "atleast": "ATLEAST",
    "only": "ONLY",
}


@lru_cache(maxsize=256)
def parse(text: str, *, any_length: bool = False) -> Query:
    if len(text) > MAX_LENGTH and not any_length:
        raise QueryError(
            _("A query may have %(limit)s characters. Save parts of it as segments."),
            MAX_LENGTH + 1,
            limit=f"{MAX_LENGTH:,}",
        )
    if hidden := re.search("[\0\ud800-\udfff]", text):
        raise QueryError(_("This character is not text. Remove it."), hidden.start() + 1)
    if not text.strip():
        raise QueryError(_("The query is empty. Write a condition, or ALL for everyone."), 1)
    try:
        query = _parser().parse(text)
    except UnexpectedCharacters as error:
        raise _stray_character(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _stray_token(text, error) from None
    check_size(query)
    return query


def check_size(query: Query) -> None:
    # Without recursion, since the query may be nested deeper than Python allows.
    waiting, seen = [(query, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, tree.Not):
            waiting.append((node.query, depth + 1))
        elif isinstance(node, tree.Group | tree.AtLeast):
            waiting += [(part, depth + 1) for part in reversed(node.queries)]
        elif depth > MAX_NESTING:
            raise QueryError(
                _("Groups and NOTs may nest %(limit)s deep. Flatten the query."),
                node.position,
                limit=MAX_NESTING,
            )
        elif (seen := seen + 1) > MAX_CONDITIONS:
            raise QueryError(
                _("A query may have %(limit)s conditions. Use IN (…), or save parts as segments."),
                node.position,
                limit=f"{MAX_CONDITIONS:,}",
            )


@cache
def _parser() -> Any:
    parser = Lark.open(
        "grammar.lark",
        rel_to=__file__,
        start="query",
        parser="lalr",
        lexer="basic",
        regex=True,
        lexer_callbacks={"WORD": _keyword, "CALLED": _function},
        transformer=Builder(),
    )
    parser.parse("ALL")  # Lark finishes its lexer on first use, which two threads must not share.
    return parser


def _keyword(token: Token) -> Token:
    return token.update(type=KEYWORDS.get(name_key(token), "WORD"))


def _function(token: Token) -> Token:
    """A function's name is no keyword, so a tag may have it too."""
    if kind := KEYWORDS.get(name_key(token)) or _FUNCTIONS.get(name_key(token)):
        return token.update(type=kind)
    raise QueryError(
        _("“%(word)s” is not a function. Put AND or OR before the bracket, or use: %(known)s."),
        place(token),
        word=token[:80],
        known=", ".join(_FUNCTIONS),
    )


def _stray_character(text: str, index: int) -> QueryError:
    if text[index] in '"“”„＂':
        return QueryError(_("This quote is never closed. Add the closing one."), index + 1)
    return QueryError(
        _(
            "%(character)r cannot stand here. Put names and values like this in double quotes,"
            " and join conditions with AND, OR and NOT."
        ),
        index + 1,
        character=text[index],
    )


def _stray_token(text: str, error: UnexpectedToken) -> QueryError:
    token, wants_name = error.token, "QUOTED" in error.expected
    if token.type == "$END":
        message = (
            _("The query ends too soon. Finish the last condition.")
            if wants_name or "_CLOSE" not in error.expected
            else _("A bracket is never closed. Add the closing one.")
        )
        return QueryError(message, len(text.rstrip()) + 1)
    if error.expected == {"_OPEN"}:
        message = _("IN is followed by values in brackets, as in city IN (Paris, Lyon).")
    elif error.accepts == {"_AND"}:
        message = _("BETWEEN takes two values, as in age BETWEEN 18 AND 30.")
    elif re.fullmatch(r"\d[,，]\d{3}", text[max(place(token) - 2, 0) : place(token) + 3]):
        message = _("Write a number without separators, as in 1250.5.")
    elif token.type == "COMPARISON" and "LITERAL" in error.expected:
        message = _("Compare with one of =, !=, <, <=, > and >=.")
    elif ("NOT" in error.expected and not wants_name) or error.expected == {"WORD"}:
        message = IS_WHAT
    elif token.type == "_CLOSE":
        message = (
            _("Something is missing before this bracket. A group or list cannot be empty.")
            if wants_name
            else _("This bracket closes nothing. Remove it, or add the opening one.")
        )
    elif wants_name:
        message = _("A name was expected, not %(word)s. If that is a name, put it in quotes.")
    else:
        message = _(
            "%(word)s cannot stand here. Put AND or OR between conditions,"
            " and quotes around a name with spaces."
        )
    return QueryError(message, place(token), word=f"“{token[:80]}”")
