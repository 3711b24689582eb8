"""What each rule of the grammar makes."""

import re
import unicodedata

from lark import Token, Transformer, v_args

from tags.query import tree, values
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.tree import Comparison, Joiner, Query

IS_WHAT = _("IS is followed by SET or NOT SET. To ask for a value, use =.")
_SYMBOLS = {"≤": "<=", "≥": ">=", "≠": "!="}


def place(token: Token) -> int:
    return (token.start_pos or 0) + 1


def _text(token: Token) -> str:
    if token.type == "LITERAL" and token.lower().startswith("today"):
        return values.plain(token)
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token.type == "QUOTED" else str(token)


def _whole_number(token: Token, least: int) -> int:
    digits = values.plain(_text(token))
    if not re.fullmatch("[0-9]{1,6}", digits) or int(digits) < least:
        message = _("A whole number from %(least)s to 999999 belongs here.")
        raise QueryError(message, place(token), least=least)
    return int(digits)


@v_args(inline=True)
class Builder(Transformer):
    def any_of(self, *parts: Query) -> Query:
        return tree.joined(Joiner.OR, list(parts))

    def odd_of(self, *parts: Query) -> Query:
        return tree.joined(Joiner.XOR, list(parts))

    def each_of(self, *parts: Query) -> Query:
        return tree.joined(Joiner.AND, list(parts))

    def at_least(self, function: Token, count: Token, *parts: Query) -> Query:
        if not parts:
            message = _("List the conditions after the number, as in atleast(2, a, b, c).")
            raise QueryError(message, place(function))
        return tree.AtLeast(_whole_number(count, 0), parts)

    def negation(self, keyword: Token, query: Query) -> Query:
        return tree.Not(query)

    def everyone(self, keyword: Token) -> Query:
        return tree.Everyone(position=place(keyword))

    def tag(self, name: Token) -> tree.HasTag:
        return tree.HasTag(_text(name), position=place(name))

    def only(self, function: Token, *names: Token) -> Query:
        return tree.Only(tuple(map(self.tag, names)), position=place(function))

    def among(self, name: Token, *choices: Token) -> Query:
        return tree.HasValue(_text(name), tuple(map(_text, choices)), position=place(name))

    def compared(self, name: Token, test: tree.Test) -> Query:
        if test.comparison in (Comparison.EQUAL, Comparison.UNEQUAL):
            inverted = test.comparison is Comparison.UNEQUAL
            return tree.HasValue(_text(name), test.values, inverted, position=place(name))
        return tree.InRange(_text(name), test, position=place(name))

    def is_set(self, name: Token, negation: Token | None, word: Token) -> Query:
        if name_key(word) != "set":
            raise QueryError(IS_WHAT, place(word))
        return tree.IsSet(_text(name), inverted=bool(negation), position=place(name))

    def saved(self, function: Token, name: Token) -> Query:
        return tree.SAVED[name_key(function)](_text(name), position=place(function))

    def happened(
        self, function: Token, name: Token, window: tree.Window, test: tree.Test | None
    ) -> Query:
        if test:
            message = _("%(word)s(…) is yes or no. To compare, use days(…) or streak(…).")
            raise QueryError(message, place(function), word=function)
        return tree.HAPPENED[name_key(function)](_text(name), window, position=place(name))

    def measured(
        self, function: Token, name: Token, window: tree.Window, test: tree.Test | None
    ) -> Query:
        if test is None:
            message = _("%(word)s(…) is a number of days. Compare it, as in %(word)s(…) >= 3.")
            raise QueryError(message, place(function), word=function)
        return tree.MEASURED[name_key(function)](_text(name), window, test, position=place(name))

    def test(self, symbol: Token, value: Token) -> tree.Test:
        plain = _SYMBOLS.get(symbol) or unicodedata.normalize("NFKC", symbol)
        return tree.Test(Comparison(plain), (_text(value),))

    def between(self, low: Token, high: Token) -> tree.Test:
        return tree.Test(Comparison.BETWEEN, (_text(low), _text(high)))

    def window(self, start: Token, end: Token | None) -> tree.Window:
        for token in (start, end or start):
            values.span(_text(token), 0, place(token))
        return tree.DayRange(values.plain(_text(start)), values.plain(_text(end or start)))

    def last_days(self, last: Token, count: Token, days: Token | None) -> tree.Window:
        if name_key(last) != "last" or name_key(days or "") not in ("day", "days"):
            message = _("Write a window like last 7 days, 2024-03 or 2024-03-01..today.")
            raise QueryError(message, place(last))
        return tree.LastDays(_whole_number(count, 1))
