"""Reading a room's board. Everything read inside one `opened` block is one moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.accounts.roles import Actor, Right
from config.database import reading
from config.errors import Forbidden
from leaderboard import rooms, timeouts
from leaderboard.masking import masked_entry
from leaderboard.models import UNLISTED, Room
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
    timeouts.settled(room)
    with reading():
        room = rooms.current(room.pk)
        yield Board(room, ranking_of(room, view, query), masked)
