"""What every way of ranking has in common."""

from collections.abc import Callable, Generator, Iterable
from enum import StrEnum
from typing import NamedTuple, Protocol

from django.db import connection

from core.database import Row
from leaderboard.models import ONLINE, UNLISTED, Room
from tags.bitmaps.bits import Integers

_LARGEST_FETCH = 20_000


class View(StrEnum):
    ONLINE = "online"
    ALL = "all"

    def shows(self, state: int) -> bool:
        return state == ONLINE if self is View.ONLINE else state > UNLISTED

    def size(self, room: Room) -> int:
        return room.online if self is View.ONLINE else room.viewers


class Entry(NamedTuple):
    """What a board shows of a standing. Across rooms, they entered with their first gift."""

    id: int
    user_id: str
    name: str
    contribution: int
    entered_at: int
    state: int
    position: int

    @property
    def online(self) -> bool:
        return self.state == ONLINE


class Ranking(Protocol):
    """The order of one board. Use it in the `reading` block in which it was made."""

    def page(self, offset: int, limit: int) -> list[Entry]:
        """The entries from rank `offset + 1` on."""

    def rank(self, entry: Entry) -> int | None:
        """Counting from 1, or None if it is not in this ranking."""


class Listing(Ranking, Protocol):
    """A whole board, in SQL. Close a generator that is not read to its end."""

    size: int

    def find(self, user_ids: Iterable[str]) -> dict[str, Entry]:
        """Also those whom it has but does not show."""

    def shows(self, entry: Entry) -> bool: ...

    def positions(self) -> Generator[Integers, None, None]:
        """In board order, in batches."""

    def entries(self) -> Generator[list[Entry], None, None]:
        """In board order, in batches."""


Changed = tuple[str, int, int, int]  # An ID, with its contribution, entry time and state.


class Original(NamedTuple):
    """What a copy of a board in Redis is made from, and checked against."""

    hash_tag: str
    view: View
    revision: int
    checksum: int
    # Up to so many of those changed after a revision, and the revision which that reaches.
    # None where that is not worth a reader's time.
    changed_after: Callable[[int, int], tuple[list[Changed], int] | None]


def in_batches(sql: str) -> Generator[list[Row], None, None]:
    """They grow, since a reader may want only the first few rows."""
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql)
        size = 500
        while rows := cursor.fetchmany(size):
            yield rows
            size = min(4 * size, _LARGEST_FETCH)
