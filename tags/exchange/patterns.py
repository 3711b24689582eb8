"""Key patterns such as `sign:{yyyymmdd}`: which keys to look for, and what each one stands for."""

import re
from calendar import isleap, monthrange
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags import events
from tags.store import ids, names

_PIECES = re.compile(r"(?P<brace>\{\{|\}\})|\{(?P<field>[^{}]*)\}|(?P<text>[^{}]+)|(?P<stray>.)")
_DATE_PIECES = re.compile(r"yyyy|yy|mm|m|dd|d|[\W_年月日]|(?P<stray>.)")
_FIELDS = {
    "tag": ("tag", ".+"),
    "user": ("user", ".+"),
    "yyyy": ("year", "[0-9]{4}"),
    "yy": ("year", "[0-9]{2}"),
    "mm": ("month", "[0-9]{2}"),
    "m": ("month", "[0-9]{1,2}"),
    "dd": ("day", "[0-9]{2}"),
    "d": ("day", "[0-9]{1,2}"),
}


class Shape(Enum):
    TAGS = auto()  # A key is a tag, and a bit is a user.
    DAYS = auto()  # A key is an event's day, and a bit is a user.
    USERS = auto()  # A key is one user's year or month, and a bit is a day.


_SHAPES = {
    ("tag",): Shape.TAGS,
    ("day", "month", "year"): Shape.DAYS,
    ("user", "year"): Shape.USERS,
    ("month", "user", "year"): Shape.USERS,
}


class Meaning(NamedTuple):
    name: str  # Of the tag or the user.
    days: range  # As ordinals.


class _Piece(NamedTuple):
    text: str
    is_field: bool = False


class Pattern:
    def __init__(self, text: str) -> None:
        pieces = _pieces(text)
        shape = _SHAPES.get(tuple(sorted(_FIELDS[p.text][0] for p in pieces if p.is_field)))
        if shape is None or _runs_together(pieces) or ids.NOT_TEXT.search(text):
            raise _unusable(text)
        self.shape = shape
        self.glob = "".join(
            "*" if p.is_field else re.sub(r"[\\*?\[\]]", r"\\\g<0>", p.text) for p in pieces
        )
        self._regex = re.compile("".join(map(_regex, pieces)), re.DOTALL)
        # The pattern's own words, as a name for its event.
        literal = " ".join(match["text"] or "" for match in _PIECES.finditer(text))
        self.words = "_".join(re.findall(r"[^\W_]+", literal))

    def meaning(self, key: bytes) -> Meaning:
        """Refuses a key that has none, saying why."""
        try:
            match = self._regex.fullmatch(key.decode())
        except UnicodeDecodeError:
            raise Refusal(_("Its name is not UTF-8 text.")) from None
        if match is None:
            raise Refusal(_("Its name does not fit the pattern."))
        if self.shape == Shape.TAGS:
            return Meaning(names.clean_name(match["tag"]), range(0))
        user = ids.clean_id(match["user"]) if self.shape == Shape.USERS else ""
        return Meaning(user, _days(match.groupdict()))


def _days(fields: dict[str, str]) -> range:
    year = int(fields["year"]) + (2000 if len(fields["year"]) == 2 else 0)
    try:
        first = date(year, int(fields.get("month", 1)), int(fields.get("day", 1)))
    except ValueError:
        raise Refusal(_("There is no such date.")) from None
    if "day" in fields:
        length = 1
    else:
        length = monthrange(year, first.month)[1] if "month" in fields else 365 + isleap(year)
    start = events.day_number(first)
    return range(start, start + length)


def _pieces(text: str) -> list[_Piece]:
    pieces = []
    for match in _PIECES.finditer(text):
        if match["stray"]:
            raise _unusable(text)
        if match["field"] is None:
            pieces.append(_Piece(match["text"] or match["brace"][0]))
        elif (field := match["field"].lower()) in _FIELDS:
            pieces.append(_Piece(field, is_field=True))
        else:
            parts = list(_DATE_PIECES.finditer(field))
            if any(part["stray"] for part in parts) or not any(p[0] in _FIELDS for p in parts):
                raise _unusable(text)
            pieces += [_Piece(part[0], part[0] in _FIELDS) for part in parts]
    return pieces


def _runs_together(pieces: list[_Piece]) -> bool:
    """Whether two fields of no fixed width have no text between them, as in 2024111."""
    marks = "".join(
        ("v" if p.text in ("user", "m", "d") else "") if p.is_field else "-" for p in pieces
    )
    return "vv" in marks


def _regex(piece: _Piece) -> str:
    return "(?P<{}>{})".format(*_FIELDS[piece.text]) if piece.is_field else re.escape(piece.text)


def _unusable(text: str) -> Refusal:
    return Refusal(
        _(
            "The pattern %s does not say what its keys are. Write it like tag:{tag} for tags,"
            " sign:{yyyymmdd} or sign:{yyyy-m-d} for an event's days, or login:{user}:{yyyy} for"
            " each user's days. Double a brace that is part of the key."
        )
        % quoted(text)
    )
