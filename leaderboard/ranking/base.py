"""What every way of ranking a room's viewers has in common."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Protocol

from core.database import execute_in
from leaderboard.models import ONLINE, UNLISTED, Room


class View(StrEnum):
    ONLINE = "online"
    ALL = "all"

    def shows(self, state: int) -> bool:
        return state == ONLINE if self is View.ONLINE else state > UNLISTED

    def size(self, room: Room) -> int:
        return room.online if self is View.ONLINE else room.viewers


class Entry(NamedTuple):
    """What a board shows of a standing."""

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


COLUMNS = ", ".join(Entry._fields)


class Ranking(Protocol):
    """The order of one view of one room. Use it in the `reading` block that read the room."""

    def page(self, offset: int, limit: int) -> list[Entry]:
        """The entries from rank `offset + 1` on."""

    def rank(self, entry: Entry) -> int | None:
        """Counting from 1, or None if it is not in this ranking."""


def entries_of(room: Room, user_ids: Iterable[str]) -> dict[str, Entry]:
    sql = f"SELECT {COLUMNS} FROM leaderboard_standing WHERE room_id = %s AND user_id IN ({{}})"
    return {row[1]: Entry(*row) for row in execute_in(sql, user_ids, room.pk)}
