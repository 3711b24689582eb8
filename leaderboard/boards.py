"""Reading a room's board. Everything read inside one `opened` block is one moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from config.database import reading
from leaderboard import rooms, timeouts
from leaderboard.models import Room
from leaderboard.ranking import ranking_of
from leaderboard.ranking.base import Entry, Ranking, View, entries_of
from tags.query.tree import Query

_NEIGHBOURS = 2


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

    def page(self, offset: int, limit: int) -> list[Ranked]:
        entries = self.ranking.page(offset, limit) if offset < self.room.viewers else []
        return [Ranked(*pair) for pair in enumerate(entries, offset + 1)]

    def place(self, user_id: str) -> Place | None:
        """None for someone whom no event of this room has named."""
        entry = entries_of(self.room, [user_id]).get(user_id)
        if entry is None:
            return None
        rank = self.ranking.rank(entry)
        if rank is None:
            return Place(entry, None, [])
        offset = max(0, rank - 1 - _NEIGHBOURS)
        return Place(entry, rank, self.page(offset, rank + _NEIGHBOURS - offset))


@contextmanager
def opened(room: Room, view: View, query: Query | None = None) -> Iterator[Board]:
    timeouts.settled(room)
    with reading():
        room = rooms.current(room.pk)
        yield Board(room, ranking_of(room, view, query))
