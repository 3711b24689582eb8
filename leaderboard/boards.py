"""Reading a room's board, masked for those who may not see IDs.

Everything read inside one `opened` block is one moment.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from accounts.roles import Actor, Right
from core.database import reading
from core.errors import Forbidden
from leaderboard import rooms
from leaderboard.models import UNLISTED, Room, Standing
from leaderboard.ranking import ranking_of
from leaderboard.ranking.base import Entry, Ranking, View, entries_of
from leaderboard.ranking.sql import held_by
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.models import Tag
from tags.query.program import ALL_USERS, Source
from tags.query.tree import Query
from tags.store import blobs, chunks, ids
from tags.store.ids import UNKNOWN

_NEIGHBOURS = 2
_NAMESAKES = 12
_WORDS = re.compile(r"\d+|[^\W\d_]+")
_SHORT = 4  # So few characters turn up inside a name by chance.
_TELLING = 20  # So many characters in a row give away an ID of any length.
TAGS_SHOWN = 3
_CHUNKS_READ = 400  # A board is drawn every second, so only the largest tags are looked at.


class Ranked(NamedTuple):
    rank: int
    entry: Entry


@dataclass
class Place:
    """Where one viewer stands."""

    entry: Entry
    rank: int | None
    around: list[Ranked]

    @property
    def gap(self) -> int | None:
        """How much more the viewer one rank up has given."""
        for rank, entry in self.around:
            if rank + 1 == self.rank:
                return entry.contribution - self.entry.contribution
        return None


@dataclass
class Board:
    room: Room
    ranking: Ranking
    masked: bool = False

    def page(self, offset: int, limit: int) -> list[Ranked]:
        entries = self.ranking.page(offset, limit) if offset < self.room.viewers else []
        return [Ranked(*pair) for pair in enumerate(map(self._shown, entries), offset + 1)]

    def place(self, user_id: str) -> Place | None:
        """None for someone whom no event of this room has named or, if masked, on no board."""
        entry = entries_of(self.room, [user_id]).get(user_id)
        if entry is None or (self.masked and entry.state == UNLISTED):
            return None
        rank = self.ranking.rank(entry)
        if rank is None:
            return Place(self._shown(entry), None, [])
        offset = max(0, rank - 1 - _NEIGHBOURS)
        return Place(self._shown(entry), rank, self.page(offset, rank + _NEIGHBOURS - offset))

    def _shown(self, entry: Entry) -> Entry:
        return masked_entry(entry) if self.masked else entry


def is_masked_for(actor: Actor) -> bool:
    """An app gets IDs: it sent them, and needs them to draw the board for its own users."""
    return not actor.can(Right.CHECK)


def require_filtering(actor: Actor) -> None:
    """A filtered board is a list of the users who match a query."""
    if is_masked_for(actor):
        raise Forbidden(_("The viewer role may not filter a board. Leave the filter out."))


@contextmanager
def opened(
    room: Room, view: View, query: Query | None = None, *, masked: bool = False
) -> Iterator[Board]:
    rooms.settled(room)
    with reading():
        room = rooms.current(room.pk)
        yield Board(room, ranking_of(room, view, query), masked)


def masked_entry(entry: Entry) -> Entry:
    """For the viewer role and big screens. Its position goes too, being a plain integer ID."""
    name = masked_name(entry.name, entry.user_id)
    return entry._replace(user_id=masked(entry.user_id), name=name, position=UNKNOWN)


def masked(user_id: str) -> str:
    """Enough for its owner to recognise: at most half of it, and at most four characters."""
    shown = min(len(user_id) // 2, 4)
    return f"{user_id[: shown // 2]}•••{user_id[len(user_id) - (shown + 1) // 2 :]}"


def masked_name(name: str, user_id: str) -> str:
    """Some platforms make a name of the ID, such as `User 138-0013-8000`, if none was chosen."""
    if len(user_id) > _SHORT:
        name = name.replace(user_id, masked(user_id))
    return masked(user_id) if name and _gives_away(name, user_id) else name


def _gives_away(name: str, user_id: str) -> bool:
    """Whether it holds two thirds of the ID, whatever the case, width and punctuation."""
    mailbox, at, _domain = user_id.casefold().partition("@")
    if at and len(mailbox) > _SHORT and not mailbox.isalpha() and mailbox in name.casefold():
        return True
    name_words, id_words = _words(name), _words(user_id)
    text, secret = ("".join(words).casefold().lstrip("0") for words in (name_words, id_words))
    if len(secret) <= _SHORT:
        alike = text == secret != "" or name == user_id
        return alike or (user_id.isalnum() and _spaced(id_words) in _spaced(name_words))
    run = max(_SHORT + 1, min(len(secret) * 2 // 3, _TELLING))
    return any(secret[start : start + run] in text for start in range(len(secret) - run + 1))


def _spaced(words: list[str]) -> str:
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def _words(text: str) -> list[str]:
    return _WORDS.findall(unicodedata.normalize("NFKC", text))


def few_tags(entries: Sequence[Entry]) -> dict[int, list[str]]:
    """The tags beside each standing, by position, the rarest first. Call while `reading`."""
    positions = np.array(sorted({entry.position for entry in entries}), np.int64)
    numbers = set((positions >> SHIFT).tolist())
    found: dict[int, list[str]] = {at: [] for at in positions.tolist()}
    largest = Tag.objects.order_by("-size", "pk").values_list("pk", "name")
    tags = list(largest[: max(TAGS_SHOWN, _CHUNKS_READ // max(1, len(numbers)))])[::-1]
    manifest = chunks.manifest([ALL_USERS, *(Source(pk) for pk, name in tags)], numbers)
    for number, refs in manifest.items():
        here = positions[positions >> SHIFT == number]
        for (_pk, name), bits in zip(tags, blobs.load(refs[1:]), strict=True):
            for at in here[held_by(Bitmap({number: bits}), here)].tolist():
                found[at].append(name)
    return {at: names[:TAGS_SHOWN] for at, names in found.items()}


def namesakes(room: Room, text: str, *, masked: bool) -> list[Entry]:
    """Unless `text` is a viewer's ID, the highest placed of those whose name holds it."""
    standings = Standing.objects.filter(room=room)
    if not text or standings.filter(user_id__in=ids.as_stored([text])).exists():
        return []
    named = standings.filter(state__gt=UNLISTED, name__icontains=text[:255])
    rows = named.order_by("-contribution", "entered_at", "user_id").values_list(*Entry._fields)
    if not masked:
        return [Entry(*row) for row in rows[:_NAMESAKES]]
    # Only what is shown may match, or a name that is an ID could be spelled out by searching.
    shown = (masked_entry(Entry(*row)) for row in rows)
    return list(islice((e for e in shown if text.casefold() in e.name.casefold()), _NAMESAKES))
