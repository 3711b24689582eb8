"""Query text to tree."""

import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from tags.query import tree
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.tree import Joiner, Query

MAX_LENGTH = 100_000
MAX_NESTING = 40
MAX_CONDITIONS = 1_000

KEYWORDS = {
    **{word: f"_{word.upper()}" for word in ("and", "or", "xor", "in", "is", "between")},
    "not": "NOT",
    "all": "ALL",
}
_IS_WHAT = _("IS is followed by SET or NOT SET. To ask for a value, use =.")


@lru_cache(maxsize=256)
def parse(text: str) -> Query:
    if len(text) > MAX_LENGTH:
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
        elif isinstance(node, tree.Group):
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
        lexer_callbacks={"WORD": _keyword},
        transformer=_Builder(),
    )
    parser.parse("ALL")  # Lark finishes its lexer on first use, which two threads must not share.
    return parser


def _keyword(token: Token) -> Token:
    return token.update(type=KEYWORDS.get(name_key(token), "WORD"))


def _text(token: Token) -> str:
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token.type == "QUOTED" else str(token)


def _place(token: Token) -> int:
    return (token.start_pos or 0) + 1


@v_args(inline=True)
class _Builder(Transformer):
    def any_of(self, *parts: Query) -> Query:
        return tree.joined(Joiner.OR, list(parts))

    def odd_of(self, *parts: Query) -> Query:
        return tree.joined(Joiner.XOR, list(parts))

    def each_of(self, *parts: Query) -> Query:
        return tree.joined(Joiner.AND, list(parts))

    def negation(self, keyword: Token, query: Query) -> Query:
        return tree.Not(query)

    def everyone(self, keyword: Token) -> Query:
        return tree.Everyone(position=_place(keyword))

    def tag(self, name: Token) -> Query:
        return tree.HasTag(_text(name), position=_place(name))

    def among(self, name: Token, *values: Token) -> Query:
        return tree.HasValue(_text(name), tuple(map(_text, values)), position=_place(name))

    equals = among

    def differs(self, name: Token, value: Token) -> Query:
        return tree.HasValue(_text(name), (_text(value),), inverted=True, position=_place(name))

    def is_set(self, name: Token, negation: Token | None, word: Token) -> Query:
        if name_key(word) != "set":
            raise QueryError(_IS_WHAT, _place(word))
        return tree.IsSet(_text(name), inverted=bool(negation), position=_place(name))

    def call(self, function: Token, name: Token) -> Query:
        if name_key(function) != "segment":
            raise QueryError(
                _("“%(word)s” is not a function. Put AND or OR before the bracket."),
                _place(function),
                word=function[:80],
            )
        return tree.InSegment(_text(name), position=_place(function))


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
    elif "WORD" in error.expected and not wants_name:
        message = _IS_WHAT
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
    return QueryError(message, _place(token), word=f"“{token[:80]}”")
