"""Taking in the bitmaps that an application keeps in its own Redis, which is only read."""

import re
from calendar import isleap, monthrange
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import date
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from accounts.roles import Actor
from connections import redis_source
from connections.redis_source import Client, Value, shown
from core.errors import Refusal, quoted
from jobs.running import Progress
from tags import changes
from tags.bitmaps import codecs
from tags.bitmaps.bitmap import Bitmap
from tags.events import occurrences
from tags.formats import Locate
from tags.formats.table import MAX_NAMES
from tags.imports import reports
from tags.imports.id_resolver import Provisional
from tags.imports.integer_ids import IntegerIds
from tags.store import ids, names
from tags.store.drafts import Draft
from tags.store.effects import Outcome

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


class Pattern:
    """Such as `sign:{yyyymmdd}`: which keys to look for, and what each one stands for."""

    def __init__(self, text: str) -> None:
        glob, regex, fields, widths = "", "", [], ""
        for piece, is_field in _pieces(text):
            if is_field:
                fields.append(_FIELDS[piece][0])
                glob, regex = glob + "*", regex + "(?P<{}>{})".format(*_FIELDS[piece])
                widths += "v" if piece in ("user", "m", "d") else ""
            else:
                glob += re.sub(r"[\\*?\[\]]", r"\\\g<0>", piece)
                regex, widths = regex + re.escape(piece), widths + "-"
        shape = _SHAPES.get(tuple(sorted(fields)))
        # Two fields of variable width need text between them: 2024111 could be either of two days.
        if shape is None or "vv" in widths or ids.NOT_TEXT.search(text):
            raise _unusable(text)
        self.shape, self.glob, self._regex = shape, glob, re.compile(regex, re.DOTALL)
        # The pattern's own words, as a name for its event.
        literal = " ".join(match["text"] or "" for match in _PIECES.finditer(text))
        self.words = "_".join(re.findall(r"[^\W_]+", literal))

    def meaning(self, key: bytes) -> tuple[str, range]:
        """The tag or user that a key names, and its days. Refuses any other key, saying why."""
        try:
            match = self._regex.fullmatch(key.decode())
        except UnicodeDecodeError:
            raise Refusal(_("Its name is not UTF-8 text.")) from None
        if match is None:
            raise Refusal(_("Its name does not fit the pattern."))
        if self.shape == Shape.TAGS:
            return names.clean_name(match["tag"]), range(0)
        user = ids.clean_id(match["user"]) if self.shape == Shape.USERS else ""
        return user, _days(match.groupdict())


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
    start = occurrences.day_number(first)
    return range(start, start + length)


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """A pattern's literal texts and the names of its fields, each with whether it is a field."""
    for match in _PIECES.finditer(text):
        if match["stray"]:
            raise _unusable(text)
        if match["field"] is None:
            yield match["text"] or match["brace"][0], False
        elif (field := match["field"].lower()) in _FIELDS:
            yield field, True
        else:
            parts = list(_DATE_PIECES.finditer(field))
            if any(part["stray"] for part in parts) or not any(p[0] in _FIELDS for p in parts):
                raise _unusable(text)
            yield from ((part[0], part[0] in _FIELDS) for part in parts)


def _unusable(text: str) -> Refusal:
    cause = _(
        "The pattern %s does not say what its keys are. Write it like tag:{tag} for tags,"
        " sign:{yyyymmdd} or sign:{yyyy-m-d} for an event's days, or login:{user}:{yyyy} for"
        " each user's days. Double a brace that is part of the key."
    )
    return Refusal(cause % quoted(text))


class Calendars:
    """Strings in which bit 0 is the first day of a year or a month."""

    def __init__(self) -> None:
        self._users: dict[range, list[str]] = defaultdict(list)
        self._octets: dict[range, bytearray] = defaultdict(bytearray)

    def add(self, user: str, days: range, string: bytes) -> None:
        width = (len(days) + 7) // 8
        octets = string.rstrip(b"\0").ljust(width, b"\0")
        if len(octets) > width or octets[-1] & (0xFF >> (len(days) - 8 * (width - 1))):
            raise _past_the_end(days)
        self._users[days].append(user)
        self._octets[days] += octets

    def write(self, draft: Draft, event: str, locate: Locate) -> None:
        for days, users in self._users.items():
            positions = locate(users)
            draft.name_users(Bitmap.of(positions))
            table = np.frombuffer(self._octets[days], np.uint8).reshape(len(users), -1)
            for bit, day in enumerate(days):
                if (present := table[:, bit // 8] & (0x80 >> bit % 8) != 0).any():
                    draft.happened(event, day, Bitmap.of(positions[present]))


def _past_the_end(days: range) -> Refusal:
    return Refusal(_("It runs past bit %s, which is its last day.") % (len(days) - 1))


# What else is often kept in a string: a HyperLogLog, or JSON.
_NO_BITMAP = re.compile(rb'HYLL[\0\1]\0\0\0.*|(\{\s*"|\[\s*["{])[^\0-\x08]*[\]}]', re.DOTALL)


@dataclass
class Adoption:
    keys: int = 0
    skipped: dict[bytes, str] = field(default_factory=dict)  # Why, by key.
    users: int = 0
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def taken(self) -> int:
        return self.keys - len(self.skipped)


def adopt(
    actor: Actor,
    url: str,
    pattern_text: str,
    event: str | None,
    progress: Progress,
    *,
    dry_run: bool,
    allow_erased: bool,
) -> Adoption:
    """All or nothing, as one change. Redis is read to the end before anything is stored."""
    pattern = Pattern(pattern_text)
    event = _event_name(pattern, event)
    adoption, draft, calendars = Adoption(), Draft(), Calendars()
    draft.keeps_erased = not allow_erased
    with redis_source.connected(url) as (client, address):
        meanings = _find(client, pattern, adoption)
        for done, value in enumerate(redis_source.values(client, list(meanings))):
            progress(done / len(meanings))
            name, days = meanings[value.key]
            try:
                _check(value, pattern.shape, days)
                if pattern.shape == Shape.USERS:
                    calendars.add(name, days, value.start)
                    continue
            except Refusal as why:
                adoption.skipped[value.key] = str(why)
                continue
            users = redis_source.bitmap(client, value)
            draft.name_users(users)
            if pattern.shape == Shape.TAGS:
                draft.tag(name, add=users)
            else:
                draft.happened(event, days.start, users)
    if not adoption.taken:
        raise _nothing_taken(adoption, pattern_text, address)
    assign = partial(ids.assign, began=draft.began, keep_erased=draft.keeps_erased)
    integers = IntegerIds.assigning(draft.began, keep_erased=draft.keeps_erased)
    (IntegerIds() if dry_run else integers).relocate(draft)
    calendars.write(draft, event, Provisional() if dry_run else assign)
    adoption.users = len(draft.named)
    if dry_run:
        adoption.outcome = changes.preview(draft)
    else:
        source = f"{pattern_text} ({address})"
        adoption.outcome = changes.apply(draft, actor, "imported", name=source)
    return adoption


def _event_name(pattern: Pattern, event: str | None) -> str:
    if pattern.shape == Shape.TAGS:
        if event is not None:
            raise Refusal(_("With {tag} in the pattern the keys are tags. Leave out --event."))
        return ""
    if event is None and not pattern.words:
        raise Refusal(_("The pattern has no word to call the event by. Add --event NAME."))
    return names.clean_name(pattern.words if event is None else event)


def _find(client: Client, pattern: Pattern, adoption: Adoption) -> dict[bytes, tuple[str, range]]:
    meanings = {}
    for key in redis_source.keys_like(client, pattern.glob):
        adoption.keys += 1
        try:
            meanings[key] = pattern.meaning(key)
        except Refusal as why:
            adoption.skipped[key] = str(why)
    if pattern.shape == Shape.TAGS and len(meanings) > MAX_NAMES:
        raise Refusal(_("The pattern finds over %s tags. Narrow it.") % f"{MAX_NAMES:,}")
    return meanings


def _check(value: Value, shape: Shape, days: range) -> None:
    if value.type == "none":
        raise Refusal(_("It was removed before it could be read."))
    if value.type != "string":
        raise Refusal(_("It is a %s, not a string of bits.") % value.type)
    if _NO_BITMAP.fullmatch(value.start):
        raise Refusal(_("It holds JSON or a HyperLogLog, not a string of bits."))
    if shape == Shape.USERS and value.length > codecs.CHUNK_BYTES:
        raise _past_the_end(days)
    if value.length > codecs.MAX_BYTES:
        raise Refusal(_("It is longer than 2^32 bits."))


def _nothing_taken(adoption: Adoption, pattern: str, address: str) -> Refusal:
    details = {"pattern": quoted(pattern), "address": address}
    if not adoption.skipped:
        cause = _("No key at %(address)s is like %(pattern)s. Check it, and the database number.")
        return Refusal(cause % details)
    key, why = next(iter(adoption.skipped.items()))
    cause = _("No key like %(pattern)s can be taken, out of %(count)s. Of %(key)s: %(why)s")
    details |= {"count": f"{adoption.keys:,}", "key": quoted(shown(key)), "why": why}
    return Refusal(cause % details)


def for_programs(adoption: Adoption) -> dict[str, Any]:
    """What --json prints."""
    return {
        "change": adoption.outcome.change,
        "keys": adoption.keys,
        "taken": adoption.taken,
        "skipped": [{"key": shown(key), "why": why} for key, why in adoption.skipped.items()],
        "users": adoption.users,
        "new_users": adoption.outcome.new_users,
        "erased": adoption.outcome.erased,
        "effects": [asdict(effect) for effect in adoption.outcome.effects],
    }


def as_lines(adoption: Adoption) -> Iterator[str]:
    outcome = adoption.outcome
    yield reports.verdict(outcome)
    counts = {name: getattr(adoption, name) for name in ("keys", "taken", "users")}
    counts |= {"skipped": len(adoption.skipped), "new": outcome.new_users}
    yield _(
        "Keys: %(keys)s. Taken: %(taken)s. Skipped: %(skipped)s. Users: %(users)s."
        " New users: %(new)s."
    ) % {name: f"{count:,}" for name, count in counts.items()}
    yield from map(reports.gain, outcome.effects)
    yield from reports.safeguards(outcome)
    for key, why in adoption.skipped.items():
        yield _("Skipped %(key)s: %(why)s") % {"key": quoted(shown(key)), "why": why}
