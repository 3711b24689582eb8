"""A list of values as someone pastes it into the builder, and as the builder shows it again.

Each cell from a spreadsheet is a value. So is each piece between commas, if there is only one line
or the pieces are e-mail addresses or phone numbers. A column of "Li, Ann" therefore stays whole.
"""

import re
from collections.abc import Iterable, Iterator

import regex

from tags.query.names import name_key

_COMMAS = ",;，；、"
_CELL = rf' *+"((?:[^"]|"")*+)" *+(?:[\t\n{_COMMAS}]|$)|([^\t\n%s]+)'
_IN_A_COLUMN, _IN_A_ROW = re.compile(_CELL % ""), re.compile(_CELL % _COMMAS)
_NAMED_ADDRESS = re.compile(r"<([^<>@\s]++@[^<>@\s]++)>")  # As in Ann Li <ann@example.com>.
_AROUND_ADDRESSES = "'\"‘’“”()[]"
_VISIBLE = regex.compile(r"[^\s\p{Cf}](?:.*[^\s\p{Cf}])?", regex.DOTALL)
_CONTACT = re.compile(r"[^@\s]+@[^@\s]+|\+?[0-9 ().-]{7,}")


def read(text: str) -> tuple[str, ...]:
    """Each different value once, in its first spelling."""
    found: dict[str, str] = {}
    for value in map(trimmed, _cells(trimmed(re.sub("\r\n?", "\n", text)))):
        found.setdefault(name_key(value), value)
    return tuple(value for key, value in found.items() if key)


def one(text: str) -> str:
    """A single value, which is not cut at commas."""
    named = _NAMED_ADDRESS.findall(text)
    return named[0] if len(named) == text.count("@") == 1 else trimmed(text)


def written(values: Iterable[str]) -> str:
    """One a line, in quotes where `read` would otherwise take it apart."""
    return "\n".join(
        value if '"' not in value and read(value) == (value,) else _quoted(value)
        for value in values
    )


def trimmed(value: str) -> str:
    """Without spaces, or the invisible marks that address books put around a phone number."""
    return found[0] if (found := _VISIBLE.search(value)) else ""


def _quoted(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def _cells(text: str) -> Iterator[str]:
    for quoted, bare in (_IN_A_COLUMN if "\n" in text else _IN_A_ROW).findall(text):
        yield from [quoted.replace('""', '"')] if quoted else _pieces(bare)


def _pieces(cell: str) -> list[str]:
    if (named := _NAMED_ADDRESS.findall(cell)) and len(named) == cell.count("@"):
        return named
    between = rf"[\s{_COMMAS}]" if "@" in cell else f"[{_COMMAS}]"
    pieces = list(filter(None, map(trimmed, re.split(between, cell))))
    if "@" in cell:
        pieces = [piece.strip(_AROUND_ADDRESSES).removeprefix("mailto:") for piece in pieces]
    return pieces if all(map(_CONTACT.fullmatch, pieces)) else [cell.strip(_COMMAS + " ")]
