"""Reading a board, masked for those who may not see IDs.

Everything read inside one `opened` block is one moment.
"""

import unicodedata
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from core.database import reading
from leaderboard import rooms
from leaderboard.masking import masked_entry
from leaderboard.models import UNLISTED, Room, Standing
from leaderboard.ranking import ranking_of
from leaderboard.ranking.base import Entry, Listing, Ranking, View
from leaderboard.ranking.filtered import FilteredRanking, held_by
from leaderboard.ranking.sql import SqlRanking
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.models import Tag
from tags.query.names import name_key
from tags.query.program import ALL_USERS, Source
from tags.query.tree import Query
from tags.segments import audiences
from tags.store import blobs, chunks

_NEIGHBOURS = 2
NAMESAKES = 12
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


class Board:
    """`ranking` gives the order of `listing`, perhaps more quickly. A query narrows them."""

    def __init__(
        self, listing: Listing, ranking: Ranking, query: Query | None, *, masked: bool
    ) -> None:
        self.listing, self.query, self.masked = listing, query, masked
        self._filtered = (
            None if query is None else FilteredRanking(listing, audiences.members(query))
        )
        self.ranking = self._filtered or ranking

    def page(self, offset: int, limit: int) -> list[Ranked]:
        entries = self.ranking.page(offset, limit) if offset < self.listing.size else []
        return [Ranked(*pair) for pair in enumerate(self.shown(entries), offset + 1)]

    def place(self, user_id: str) -> Place | None:
        """None for someone of whom it has no record or, if masked, who is on no board."""
        entry = self.listing.find([user_id]).get(user_id)
        if entry is None or (self.masked and entry.state == UNLISTED):
            return None
        rank, [shown] = self.ranking.rank(entry), self.shown([entry])
        if rank is None:
            return Place(shown, None, [])
        offset = max(0, rank - 1 - _NEIGHBOURS)
        return Place(shown, rank, self.page(offset, rank + _NEIGHBOURS - offset))

    def count(self) -> int:
        """With a query it may read the whole board."""
        return sum(1 for _each in self.positions()) if self._filtered else self.listing.size

    def positions(self) -> Generator[int, None, None]:
        """In board order."""
        if self._filtered:
            yield from self._filtered.positions()
            return
        with closing(self.listing.positions()) as scan:
            yield from (at for some in scan for at in some.tolist())

    def entries(self) -> Generator[list[Entry], None, None]:
        """All of it in order, in batches."""
        with closing((self._filtered or self.listing).entries()) as scan:
            yield from map(self.shown, scan)

    def shown(self, entries: list[Entry]) -> list[Entry]:
        return list(map(masked_entry, entries)) if self.masked else entries

    def named(self, text: str) -> list[Entry]:
        """The highest placed whose name holds the text, up to one more than `NAMESAKES`."""
        with closing(self._with_names()) as scan:
            found = (entry for some in scan for entry in _holding(text, some))
            # Only what is shown may match, or a name that is an ID could be spelled out.
            shown = _holding(text, map(masked_entry, found)) if self.masked else found
            return list(islice(shown, NAMESAKES + 1))

    def _with_names(self) -> Generator[list[Entry], None, None]:
        """Unmasked, and whatever the query."""
        raise NotImplementedError


class RoomBoard(Board):
    def __init__(self, room: Room, view: View, query: Query | None, *, masked: bool) -> None:
        self.room, listing = room, SqlRanking(room, view)
        super().__init__(listing, ranking_of(listing, listing.original()), query, masked=masked)

    def _with_names(self) -> Generator[list[Entry], None, None]:
        yield from SqlRanking(self.room, View.ALL).entries()
        if not self.masked:
            hidden = Standing.objects.filter(room=self.room, hidden=True).order_by("-contribution")
            yield [Entry(*row) for row in hidden.values_list(*Entry._fields)]


@contextmanager
def opened(
    room: Room, view: View, query: Query | None = None, *, masked: bool = False
) -> Iterator[RoomBoard]:
    rooms.settled(room)
    with reading():
        yield RoomBoard(rooms.current(room.pk), view, query, masked=masked)


def _holding(text: str, entries: Iterable[Entry]) -> Iterator[Entry]:
    wanted = _plain(text)
    return (entry for entry in entries if wanted and entry.name and wanted in _plain(entry.name))


def _plain(name: str) -> str:
    """In one letter case, and without accents."""
    if (key := name_key(name)).isascii():
        return key
    letters = unicodedata.normalize("NFD", key)
    return unicodedata.normalize("NFC", "".join(c for c in letters if not "\u0300" <= c < "\u0370"))


def few_tags(entries: Sequence[Entry]) -> dict[int, list[str]]:
    """The tags beside each standing, by position, the rarest first. Call while `reading`."""
    positions = np.array(
        sorted({entry.position for entry in entries if entry.position >= 0}), np.int64
    )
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
