"""JSON of any size, a value at a time. The `json` module parses each within a window of the text.

A number comes as bytes, which keep its digits and tell it from a string. NaN comes as None.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from core.errors import Refusal, TooLarge, quoted
from tags.formats import text, typed_cells
from tags.formats.source import Source

MAX_VALUE = 1_000_000  # Characters in one row.
_SPACE = re.compile(r"[ \t\n]*")
_NUMBER = re.compile(r"-?[0-9]+(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")
_REMARK = re.compile(r"```|~~~|//|/\*|#")
_LONGEST_TOKEN = len("-Infinity")


class TooLong(TooLarge):
    pass


def repeated_key(key: str) -> Refusal:
    shown = quoted(key.encode(errors="replace").decode())
    return Refusal(_("The key %s occurs twice in one object. Keep one.") % shown)


def invalid(line: int, at: int, reason: str) -> Refusal:
    cause = _("On line %(line)s, at character %(at)s: This is not valid JSON (%(reason)s).")
    return Refusal(cause % {"line": line, "at": at, "reason": reason})


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise repeated_key(Counter(key for key, _value in pairs).most_common(1)[0][0])
    return members


def _fraction(written: str) -> bytes:
    """`1001.0` and `1e+05` are whole. One that a float may have rounded keeps an exponent."""
    if (number := float(written)).is_integer():
        with suppress(ArithmeticError):
            if abs(number) >= 2**53:
                return f"{Decimal(written):E}".encode()
            if Decimal(written) == number:
                return b"%d" % number
    return written.encode()


def number(written: str) -> bytes | str | None:
    """As it would come without its quotes. It stays a string if it is no number."""
    if not (found := _NUMBER.fullmatch(written)):
        return None if written == "NaN" else written
    return _fraction(written) if found["fraction"] else written.encode()


_decode = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str.encode,
    parse_float=_fraction,
    parse_constant=lambda name: None if name == "NaN" else name.encode(),
).raw_decode


class Stream:
    """`for _ in stream.items(): stream.value()` reads an array. Each step must read its value."""

    def __init__(self, file: text.Text) -> None:
        self._file = file
        self._window, self._at = "", 0
        self._before = self._line_start = 0  # Where the window and its first line begin.
        self._line, self._counted = 1, 0  # The line at that place in the window.

    @property
    def share(self) -> float:
        return self._file.share

    @property
    def position(self) -> int:
        return self._before + self._at

    @property
    def line(self) -> int:
        self._line += self._window.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while True:
            if (found := self._window[self._at : self._at + 1]) not in " \t\n":
                return found
            if not found and not self._read_on():
                return ""
            self._at = _SPACE.match(self._window, self._at).end()  # type: ignore[union-attr]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._window, self._at)
            except RecursionError:
                raise typed_cells.too_deep() from None
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._window) - _LONGEST_TOKEN
                unfinished = near_end or error.msg.startswith("Unterminated")
                if not unfinished or self._mistake(error.pos):
                    raise self._invalid(error.pos, error.msg) from None
                self._check_length(len(self._window))
                if not self._read_on():
                    raise self._cut_off(error.msg) from None
                continue
            self._check_length(end)
            # A number at the window's end may go on.
            if end < len(self._window) - _LONGEST_TOKEN or not self._read_on():
                self._at = end
                return value

    def items(self, opening: str = "[", closing: str = "]") -> Iterator[None]:
        self._take(opening)
        more = self.peek() != closing
        while more:
            yield
            if more := self.peek() != closing:
                self._take(",")
        self._take(closing)

    def members(self) -> Iterator[str]:
        for _member in self.items("{", "}"):
            if self.peek() != '"':
                self._take('"')
            key = self.value()
            self._take(":")
            yield key

    def values(self) -> list[Any]:
        """An array's next items: all that the window plainly holds whole, or else one."""
        end = self._window.rfind(",", self._at, self._at + 4096)
        with suppress(ValueError, RecursionError):
            some, length = _decode(f"[{self._window[self._at : max(end, 0)]}]")
            if some and length == end - self._at + 2:
                self._at = end
                return some
        return [self.value()]

    def elements(self) -> Iterator[Any]:
        """An array's items, parsed."""
        for _item in self.items():
            yield from [self.value()] if self.peek() == "{" else self.values()

    def end(self) -> None:
        if self.peek():
            raise self._invalid(self._at, "Extra data")

    def _take(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            reason = f"Expecting {mark!r}"
            raise self._invalid(self._at, reason) if found else self._cut_off(reason)
        self._at += 1

    def _read_on(self) -> bool:
        if not (more := self._file.piece()):
            return False
        self._line, self._line_start = self.line, self._start_of_line(self._at)
        self._before += self._at
        self._window, self._at, self._counted = self._window[self._at :] + more, 0, 0
        return True

    def _start_of_line(self, at: int) -> int:
        found = self._window.rfind("\n", 0, at)
        return self._line_start if found < 0 else self._before + found + 1

    def _check_length(self, end: int) -> None:
        if end - self._at > MAX_VALUE:
            cause = _("On line %(line)s: A row has over %(limit)s characters. Shorten it.")
            raise TooLong(cause % {"line": self.line, "limit": f"{MAX_VALUE:,}"})

    def _invalid(self, at: int, reason: str) -> Refusal:
        line = self.line + self._window.count("\n", self._at, at)
        column = self._before + at - self._start_of_line(at) + 1
        return invalid(line, column, self._mistake(at) or reason)

    def _mistake(self, at: int) -> str:
        """The usual ones, which the parser's own words do not name."""
        if _REMARK.match(self._window, at):
            return _("it may have no comments or code fences")
        if self._window.startswith(("]", "}"), at) and self._window[:at].rstrip().endswith(","):
            return _("no comma may follow the last item")
        return ""

    def _cut_off(self, reason: str) -> Refusal:
        cause = _(
            "On line %(line)s: The JSON is cut off, or is not valid at its end (%(reason)s). Fetch"
            " the file again."
        )
        return Refusal(cause % {"line": self.line, "reason": reason.removesuffix(" starting at")})


@contextmanager
def opened(source: Source) -> Iterator[Stream]:
    with text.opened(source, exact=True) as file:
        yield Stream(file)
