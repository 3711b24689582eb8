"""Query text to tree."""

import re
import unicodedata
from collections.abc import Iterator
from copy import copy
from functools import cache, lru_cache
from itertools import chain, islice, repeat, tee
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args
from lark.lark import PostLex

from tags.query import tree, values
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import FUNCTIONS, HasText
from tags.query.functions.measures import ANY, Measure
from tags.query.names import name_key
from tags.query.printer import KEYWORDS
from tags.query.spec import Spec, Word
from tags.query.tree import Comparison, Joiner, Query

MAX_LENGTH = 100_000
MAX_NESTING = 40
MAX_CONDITIONS = 1_000

_TERMINALS = {word: f"_{word.upper()}" for word in KEYWORDS} | {"not": "NOT", "all": "ALL"}
_FILTERS = (tree.HasValue, tree.InRange, tree.IsSet, HasText, tree.Everyone)
_UNITS = {f"{unit}{plural}": unit for unit in tree.Unit for plural in ("", "s")}
_SIGNS = ("_DOT", "PERCENT", "STRAY_SIGN", "_OPEN_FILTER")
_SYMBOLS = {"≤": "<=", "≥": ">=", "≠": "!="}
_IS_WHAT = _("IS is followed by SET or NOT SET. To ask for a value, use =.")
_NO_DURATION = _("Write a time limit like 30 minutes, 24 hours or 7 days.")
_NO_MEASURE = _("A measure belongs here, such as times(purchase) or sum(purchase.amount).")


@lru_cache(maxsize=256)
def parse(text: str, *, any_length: bool = False) -> Query:
    return _read(text, "query", any_length)


def parse_measure(text: str) -> Measure:
    """One that stands alone, such as the column `times(purchase)`. Its `call_text` writes it."""
    measure = _read(text, "measure") if text.strip() else None
    if not isinstance(measure, Measure):
        raise QueryError(_NO_MEASURE, 1)
    return measure


def parse_event(text: str) -> tree.Event:
    """One that stands alone, such as the step `purchase[category = shoes]` of a funnel."""
    if not text.strip():
        raise QueryError(_("Name an event, as in purchase or purchase[amount > 50]."), 1)
    return _read(text, "event")


def parse_duration(text: str) -> tree.Duration:
    match text.split():
        case [count, unit] if name_key(unit) in _UNITS:
            return tree.Duration(Word(count).whole_number(1), _UNITS[name_key(unit)])
    raise QueryError(_NO_DURATION, 1)


def _read(text: str, start: str, any_length: bool = False) -> Any:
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
        query = _parser().parse(text, start)
    except UnexpectedCharacters as error:
        raise _stray_character(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _stray_token(text, error) from None
    _check_size(query)
    return query


def _check_size(query: Query) -> None:
    # Without recursion, since the query may be nested deeper than Python allows.
    waiting, seen = [(query, 0, False)], 0
    while waiting:
        node, depth, in_filter = waiting.pop()
        if parts := node.parts:
            waiting += [(part, depth + 1, in_filter) for part in reversed(parts)]
        if not isinstance(node, tree.Condition):
            continue
        if in_filter and not isinstance(node, _FILTERS):
            raise _no_filter(node.position)
        for event, _negated in reversed(node.signed_events()):
            waiting += [(event.filter, depth + 1, True)] if event.filter else []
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


def _no_filter(position: int) -> QueryError:
    message = _(
        "A filter compares the event's properties, as in purchase[category = shoes]. Put other"
        " conditions outside it."
    )
    return QueryError(message, position)


@cache
def _parser() -> Any:
    parser = Lark.open(
        "grammar.lark",
        rel_to=__file__,
        start=["query", "measure", "event"],
        parser="lalr",
        lexer="basic",
        regex=True,
        postlex=_Marker(),
        transformer=_Nodes(),
    )
    # Lark finishes its lexer on first use, which two threads must not share.
    parser.parse("ALL", "query")
    return parser


class _Marker(PostLex):
    """Retypes tokens: keywords, functions, and the bracket or comma before each argument.

    In `did(login, today)`, "(" becomes _EVENT and "," becomes _WINDOW. So one rule of the grammar
    reads every function, yet stops at the first token that does not fit.
    """

    always_accept = ("CALLED",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        calls: list[tuple[type[Spec], Iterator[str]] | None] = []  # For each open bracket.
        called = closed = None  # The call that the previous token began, or ended.
        before = mark = ""  # The types of the previous token, and of the latest mark.
        filters = 0  # How many are open.
        [stream] = tee(stream, 1)  # So that a copy of it can look ahead.
        for token in _with_dots(stream):
            kind = token.type
            filters += {"_OPEN_FILTER": 1, "_CLOSE_FILTER": -1}.get(kind, 0)
            if kind == "CALLED" and before == "_START" and name_key(token) == "date":
                token.type = "_DATE"
            elif kind in ("WORD", "CALLED"):
                token.type = "WORD" if before == "_DOT" else _TERMINALS.get(name_key(token), kind)
            elif kind in ("_OPEN", "_OPEN_FILTER"):
                calls.append(called)
            elif kind == "_CLOSE_FILTER" and calls:
                calls.pop()
            elif kind == "_DOT" and not filters and mark != "_PROPERTY":
                token.type = "STRAY_SIGN"
            if kind in ("_OPEN", "_COMMA") and calls and (call := calls[-1]):
                token.type = next(call[1], "STRAY")
                if token.type == "_DURATION" and call[0].fields("step") and _is_step(copy(stream)):
                    token.type, calls[-1] = "_EVENT", (call[0], chain(["_DURATION"], call[1]))
                mark = mark if filters else token.type
            elif closed and token.type in ("COMPARISON", "_BETWEEN"):
                compared = closed[0].not_compared or closed[0].fields("test")
                token.type = token.type if compared else "STRAY"
            called, closed = None, calls.pop() if kind == "_CLOSE" and calls else None
            if token.type == "CALLED":
                function, token.type = _function(token), "FUNCTION"
                called = function, _marks(function)
                if filters and not issubclass(function, HasText):
                    raise _no_filter(_place(token))
            before, mark = token.type, "" if closed and not filters else mark
            yield token


def _with_dots(stream: Iterator[Token]) -> Iterator[Token]:
    """The `.0` in `items.0.price` is no number."""
    name_ends = None
    for token in stream:
        if token.type == "LITERAL" and token[0] == "." and token.start_pos == name_ends:
            yield Token("_DOT", ".", token.start_pos)
            yield Token("WORD", token[1:], _place(token))
            name_ends = token.end_pos
            continue
        yield token  # It comes back with its final type.
        name_ends = token.end_pos if token.type in ("WORD", "QUOTED", "_CLOSE_FILTER") else None


def _is_step(ahead: Iterator[Token]) -> bool:
    """Whether one more event comes before the time limit. `24h` is a time limit, badly written."""
    match list(islice(ahead, 2)):
        case [Token("WORD" | "QUOTED", name), Token("_COMMA" | "_OPEN_FILTER")]:
            return not name[0].isdigit()
    return False


def _marks(function: type[Spec]) -> Iterator[str]:
    for argument in function.arguments:
        if argument.syntax not in ("test", "step"):
            mark = "_COMMA" if argument.syntax == "query" else f"_{argument.syntax.upper()}"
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

    def measure(self, function: Token, *given: Any) -> Query:
        if not issubclass(_function(function), Measure):
            raise QueryError(_NO_MEASURE, _place(function))
        if given[-1]:
            message = _("%(word)s(…) stands alone here. Remove its comparison.")
            raise QueryError(message, _place(function), word=function[:80])
        return self.call(function, *given[:-1], ANY)

    def attribute(self, name: Token) -> tree.Attribute:
        return tree.Attribute(_text(name), position=_place(name))

    date = attribute

    def path(self, *names: Token) -> Token:
        return Token("WORD", ".".join(map(_text, names)), names[0].start_pos)

    def event(self, name: Token, passing: Query | None) -> tree.Event:
        return tree.Event(_text(name), filter=passing, position=_place(name))

    def event_property(self, event: tree.Event, name: Token | None) -> tree.Event:
        if name is None:
            message = _("Name a property after the event, as in purchase.amount.")
            raise QueryError(message, event.position)
        of = tree.Property(_text(name), position=_place(name))
        return tree.EventProperty(event.name, filter=event.filter, of=of, position=event.position)

    def size(self, number: Token, percent: Token | None) -> Word:
        return Word(_text(number) + ("%" if percent else ""), _place(number))

    def duration(self, count: Token, *rest: Token) -> tree.Duration:
        if len(rest) != 1 or not (unit := _UNITS.get(name_key(rest[0]))):
            raise QueryError(_NO_DURATION, _place(count))
        return tree.Duration(_word(count).whole_number(1), unit)

    def test(self, symbol: Token, value: Token) -> tree.Test:
        plain = _SYMBOLS.get(symbol) or unicodedata.normalize("NFKC", symbol)
        return tree.Test(Comparison(plain), (_text(value),))

    def between(self, low: Token, high: Token) -> tree.Test:
        return tree.Test(Comparison.BETWEEN, (_text(low), _text(high)))

    def window(self, start: Token, end: Token | None) -> tree.Window:
        for token in (start, end or start):
            values.span(_text(token), 0, _place(token))
        return tree.DayRange(values.plain(_text(start)), values.plain(_text(end or start)))

    def relative(self, way: Token, count: Token, unit: Token | None) -> tree.Window:
        match name_key(way), _UNITS.get(name_key(unit or "")):
            case "last", tree.Unit.DAY:
                return tree.LastDays(_word(count).whole_number(1))
            case "next", tree.Unit.DAY:
                return tree.NextDays(_word(count).whole_number(1))
            case "last", tree.Unit() as shorter:
                return tree.LastTime(tree.Duration(_word(count).whole_number(1), shorter))
        message = _(
            "Write a window like last 7 days, last 2 hours, next 7 days, 2024-03 or"
            " 2024-03-01..today."
        )
        raise QueryError(message, _place(way))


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
    if token.type == "_OPEN_FILTER" and "COMPARISON" in error.expected:
        message = _("A filter follows an event in a function, as in did(purchase[amount > 50]).")
        return QueryError(message, _place(token))
    if token.type in _SIGNS:
        return _stray_character(text, _place(token) - 1)
    if token.type in ("$END", "_CLOSE") and "_CLOSE_FILTER" in (error.accepts or ()):
        place = _place(token) if token else len(text.rstrip()) + 1
        return QueryError(_("The filter is never closed. Add its ]."), place)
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
    elif token.type in ("_CLOSE", "_CLOSE_FILTER"):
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
