"""What events make of one viewer. Each rule keeps a least or a greatest, so order is moot."""

import zlib
from dataclasses import dataclass

from leaderboard.events import LEAVE, Event
from leaderboard.models import OFFLINE, ONLINE, UNLISTED
from leaderboard.times import NEVER
from tags.store.ids import UNKNOWN

CHECKSUM_MODULUS = 2**32


@dataclass(slots=True)
class Viewer:
    """A row of the standings, without the ORM's cost."""

    user_id: str
    position: int = UNKNOWN
    name: str = ""
    named_at: int = NEVER
    contribution: int = 0
    entered_at: int = NEVER
    seen_at: int = NEVER
    left_at: int = NEVER
    hidden: bool = False
    state: int = UNLISTED
    revision: int = 0

    def witness(self, event: Event) -> None:
        at = event.at
        if event.type == LEAVE:
            self.left_at = max(self.left_at, at)
        else:
            self.entered_at = at if self.entered_at == NEVER else min(self.entered_at, at)
            self.seen_at = max(self.seen_at, at)
        if event.name and (at, event.name) > (self.named_at, self.name):
            self.named_at, self.name = at, event.name

    def state_at(self, cutoff: int) -> int:
        if self.hidden or self.entered_at == NEVER:
            return UNLISTED
        return ONLINE if self.seen_at > max(self.left_at, cutoff) else OFFLINE


def mark(user_id: str, contribution: int, entered_at: int, state: int) -> int:
    """A standing's part of its room's checksum, by which a copy of the board is proved whole."""
    if state == UNLISTED:
        return 0
    return zlib.crc32(f"{state} {contribution} {entered_at} {user_id}".encode())
