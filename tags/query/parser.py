"""Query text to tree."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args
from lark.lark import PostLex

from tags.query import tree, values
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import FUNCTIONS
from tags.query.names import name_key
from tags.query.printer import KEYWORDS
from tags.query.spec import Spec, Word
from tags.query.tree import Comparison, Joiner, Query

MAX_LENGTH = 100_000
MAX_NESTING = 40
MAX_CONDITIONS = 1_000

_TERMINALS = {word: f"_{word.upper()}" for word in KEYWORDS} | {"not": "NOT", "all": "ALL"}
_MARKS = {"name": "_NAME", "value": "_VALUE", "window": "_WINDOW", "query": "_COMMA"}
_SYMBOLS = {"≤": "<=", "≥": ">=", "≠": "!="}
_IS_WHAT = _("IS is followed by SET or NOT SET. To ask for a value, use =.")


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
    _check_size(query)
    return query


def _check_size(query: Query) -> None:
    # Without recursion, since the query may be nested deeper than Python allows.
    waiting, seen = [(query, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        if parts := node.parts:
            waiting += [(part, depth + 1) for part in reversed(parts)]
        if not isinstance(node, tree.Condition):
            continue
        if depth > MAX_NESTING:
            raise QueryError(
                _("Groups and NOTs may nest %(limit)s deep. Flatten the query."),
                node.position,
                limit=MAX_NESTING,
            )
        if (seen := seen + 1) > MAX_CONDITIONS:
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
        postlex=_Marker(),
        transformer=_Nodes(),
    )
    parser.parse("ALL")  # Lark finishes its lexer on first use, which two threads must not share.
    return parser


class _Marker(PostLex):
    """Retypes tokens: keywords, functions, and the bracket or comma before each argument.

    In `did(login, today)`, "(" becomes _NAME and "," becomes _WINDOW. So one rule of the grammar
    reads every function, yet stops at the first token that does not fit.
    """

    always_accept = ("CALLED",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        calls: list[tuple[type[Spec], Iterator[str]] | None] = []  # For each open bracket.
        called = closed = None  # The call that the previous token began, or ended.
        for token in stream:
            kind = token.type
            if kind in ("WORD", "CALLED"):
                token.type = _TERMINALS.get(name_key(token), kind)
            elif kind == "_OPEN":
                calls.append(called)
            if kind in ("_OPEN", "_COMMA") and calls and (call := calls[-1]):
                token.type = next(call[1], "STRAY")
            elif closed and token.type in ("COMPARISON", "_BETWEEN"):
                compared = closed[0].not_compared or closed[0].fields("test")
                token.type = token.type if compared else "STRAY"
            called, closed = None, calls.pop() if kind == "_CLOSE" and calls else None
            if token.type == "CALLED":
                function, token.type = _function(token), "FUNCTION"
                called = function, _marks(function)
            yield token


def _marks(function: type[Spec]) -> Iterator[str]:
    for argument in function.arguments:
        if argument.syntax != "test":
            mark = _MARKS[argument.syntax]
            yield from repeat(mark) if argument.many else (mark,)


def _function(token: Token) -> type[Spec]:
    """A function's name is no keyword, so a tag may have it too."""
    if function := FUNCTIONS.get(name_key(token)):
        return function
    raise QueryError(
        _("“%(word)s” is not a function. Put AND or OR before the bracket, or use: %(known)s."),
        _place(token),
        word=token[:80],
        known=", ".join(FUNCTIONS),
    )


def _place(token: Token) -> int:
    return (token.start_pos or 0) + 1


def _text(token: Token) -> str:
    if token.type == "LITERAL" and token.lower().startswith("today"):
        return values.plain(token)
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token.type == "QUOTED" else str(token)


def _word(token: Token) -> Word:
    return Word(_text(token), _place(token))


@v_args(inline=True)
class _Nodes(Transformer):
    """What each rule of the grammar makes."""

    def query(self, *parts: Query) -> Query:
        return tree.Group(Joiner.OR, parts)

    def one_of(self, *parts: Query) -> Query:
        return tree.Group(Joiner.XOR, parts)

    def all_of(self, *parts: Query) -> Query:
        return tree.Group(Joiner.AND, parts)

    def negation(self, keyword: Token, query: Query) -> Query:
        return tree.Not(query)

    def everyone(self, keyword: Token) -> Query:
        return tree.Everyone(position=_place(keyword))

    def tag(self, name: Token) -> Query:
        return tree.HasTag(_text(name), position=_place(name))

    def among(self, name: Token, *choices: Token) -> Query:
        return tree.HasValue(_text(name), tuple(map(_text, choices)), position=_place(name))

    def compared(self, name: Token, test: tree.Test) -> Query:
        if test.comparison in (Comparison.EQUAL, Comparison.UNEQUAL):
            inverted = test.comparison is Comparison.UNEQUAL
            return tree.HasValue(_text(name), test.values, inverted, position=_place(name))
        return tree.InRange(_text(name), test, position=_place(name))

    def is_set(self, name: Token, negation: Token | None, word: Token) -> Query:
        if name_key(word) != "set":
            raise QueryError(_IS_WHAT, _place(word))
        return tree.IsSet(_text(name), inverted=bool(negation), position=_place(name))

    def call(self, function: Token, *given: Any) -> Query:
        arguments = [_word(each) if isinstance(each, Token) else each for each in given[:-1]]
        return _function(function).read(_word(function), arguments, test=given[-1])

    def test(self, symbol: Token, value: Token) -> tree.Test:
        plain = _SYMBOLS.get(symbol) or unicodedata.normalize("NFKC", symbol)
        return tree.Test(Comparison(plain), (_text(value),))

    def between(self, low: Token, high: Token) -> tree.Test:
        return tree.Test(Comparison.BETWEEN, (_text(low), _text(high)))

    def window(self, start: Token, end: Token | None) -> tree.Window:
        for token in (start, end or start):
            values.span(_text(token), 0, _place(token))
        return tree.DayRange(values.plain(_text(start)), values.plain(_text(end or start)))

    def last_days(self, last: Token, count: Token, days: Token | None) -> tree.Window:
        if name_key(last) != "last" or name_key(days or "") not in ("day", "days"):
            message = _("Write a window like last 7 days, 2024-03 or 2024-03-01..today.")
            raise QueryError(message, _place(last))
        return tree.LastDays(_word(count).whole_number(1))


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
    elif re.fullmatch(r"\d[,，]\d{3}", text[max(_place(token) - 2, 0) : _place(token) + 3]):
        message = _("Write a number without separators, as in 1250.5.")
    elif token.type == "COMPARISON" and "LITERAL" in error.expected:
        message = _("Compare with one of =, !=, <, <=, > and >=.")
    elif ("NOT" in error.expected and not wants_name) or error.expected == {"WORD"}:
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
