"""The one way gifts and standings change: load those concerned, edit them in memory, save."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import NamedTuple

from django.utils.translation import gettext as _

from core.database import Row, execute_in, insert
from core.errors import Refusal, quoted
from leaderboard import postings
from leaderboard.events import GIFT, LEAVE, REFUND, Event
from leaderboard.models import MAX_CONTRIBUTION, OFFLINE, ONLINE, UNLISTED, Room
from leaderboard.postings import Posted
from leaderboard.times import NEVER
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks, ids
from tags.store.effects import KEPT_USERS
from tags.store.ids import UNKNOWN
from tags.store.lock import assert_writing

CHECKSUM_MODULUS = 2**32


@dataclass(slots=True)
class Viewer:
    """A row of the standings, without the ORM's cost.

    Each rule keeps a least or a greatest value, so events may come in any order.
    """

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

    def apply(self, event: Event) -> None:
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


_COLUMNS = [field.name for field in fields(Viewer)]
_as_row = attrgetter(*_COLUMNS)
_shown = attrgetter("state", "contribution", "entered_at", "name")
_LOAD = (
    f"SELECT {', '.join(_COLUMNS)} FROM leaderboard_standing"
    " WHERE room_id = %s AND user_id IN ({})"
)
_SAVE = (
    f"INSERT INTO leaderboard_standing (room_id, {', '.join(_COLUMNS)}) VALUES {{}}"
    " ON CONFLICT (room_id, user_id) DO UPDATE SET "
    + ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS[2:])
)


class _Gift(NamedTuple):
    user_id: str = ""  # Empty until the gift itself arrives.
    amount: int = 0
    at: int = NEVER
    refunded: bool = False


_NO_GIFT = _Gift()
_ERASED = -1  # The amount of an erased user's gift. Its key stays, so a repeat is still one.


class Ledger:
    """Its room must have been read in the same `writing` block."""

    def __init__(self, room: Room, users: Iterable[str] = (), gifts: Iterable[str] = ()) -> None:
        assert_writing()
        self.room = room
        sql = (
            "SELECT key, user_id, amount, at, refunded FROM leaderboard_gift"
            " WHERE room_id = %s AND key IN ({})"
        )
        self._gifts = {row[0]: _Gift(*row[1:]) for row in execute_in(sql, set(gifts), room.pk)}
        wanted = {*users, *(gift.user_id for gift in self._gifts.values())}
        self._stored: dict[str, Row] = {row[0]: row for row in execute_in(_LOAD, wanted, room.pk)}
        self._viewers: dict[str, Viewer] = {}
        self._changed_gifts: dict[str, _Gift] = {}
        self._named: dict[str, Viewer] = {}
        self._posted: list[tuple[Viewer, int, int]] = []  # With a gift's time and signed amount.

    def viewer(self, user_id: str) -> Viewer:
        """One of the `users`, to be edited."""
        if user_id not in self._viewers:
            self._viewers[user_id] = Viewer(*self._stored.get(user_id, (user_id,)))
        return self._viewers[user_id]

    def take(self, event: Event) -> bool:
        """False for a repeated gift or refund. A refusal leaves no trace."""
        if event.type == REFUND:
            return self._refund(event.gift)
        if event.type == GIFT and not self._give(event):
            return False
        viewer = self._named[event.user] = self.viewer(event.user)
        viewer.apply(event)
        return True

    def _give(self, event: Event) -> bool:
        gift = self._gifts.get(event.gift, _NO_GIFT)
        if gift.amount == _ERASED:
            return False
        if gift.user_id:
            if (gift.user_id, gift.amount) == (event.user, event.amount):
                return False
            raise Refusal(
                _("The gift %s came before with another user or amount. Give each its own “id”.")
                % quoted(event.gift)
            )
        if not gift.refunded:
            viewer = self.viewer(event.user)  # A newcomer's first gift always fits.
            if viewer.contribution + event.amount > MAX_CONTRIBUTION:
                raise Refusal(
                    _("This gift would take its viewer's contribution past %s.")
                    % f"{MAX_CONTRIBUTION:,}"
                )
            viewer.contribution += event.amount
            self._post(viewer, event.at, event.amount)
        self._keep(event.gift, _Gift(event.user, event.amount, event.at, gift.refunded))
        return True

    def _refund(self, key: str) -> bool:
        gift = self._gifts.get(key, _NO_GIFT)
        if gift.refunded:
            return False
        if gift.user_id:
            viewer = self.viewer(gift.user_id)
            viewer.contribution -= gift.amount
            self._post(viewer, gift.at, -gift.amount)
        self._keep(key, gift._replace(refunded=True))
        return True

    def _keep(self, key: str, gift: _Gift) -> None:
        self._gifts[key] = self._changed_gifts[key] = gift

    def _post(self, viewer: Viewer, at: int, amount: int) -> None:
        if not viewer.hidden:
            self._posted.append((viewer, at, amount))

    def set_hidden(self, user_ids: list[str], hidden: bool) -> None:
        """Of the `users`, in a ledger that takes no events."""
        changing = [user_id for user_id in user_ids if self.viewer(user_id).hidden != hidden]
        for user_id in changing:
            self.viewer(user_id).hidden = hidden
        sql = (
            "SELECT user_id, at, amount FROM leaderboard_gift"
            " WHERE room_id = %s AND NOT refunded AND user_id IN ({})"
        )
        for user_id, at, amount in execute_in(sql, changing, self.room.pk):
            self._posted.append((self.viewer(user_id), at, -amount if hidden else amount))

    def erase(self, user_ids: list[str]) -> None:
        """Of the `users`. It saves."""
        self.set_hidden(user_ids, True)  # That takes them out of the room's figures.
        self.save(erasing=True)
        theirs = "WHERE room_id = %s AND user_id IN ({})"
        execute_in(f"DELETE FROM leaderboard_standing {theirs}", user_ids, self.room.pk)
        sql = "UPDATE leaderboard_gift SET user_id = '', amount = %s, at = %s, refunded = %s"
        execute_in(f"{sql} {theirs}", user_ids, _ERASED, NEVER, True, self.room.pk)

    def save(self, *, erasing: bool = False) -> None:
        """Saves the room too."""
        room = self.room
        _make_users(list(self._named.values()))
        total, rows, giving = room.total, [], {viewer.user_id for viewer, *_gift in self._posted}
        for user_id, viewer in self._viewers.items():
            stored = self._stored.get(user_id, (user_id,))
            before = Viewer(*stored)
            viewer.state = viewer.state_at(room.cutoff)
            if _shown(viewer) != _shown(before):  # A mere sign of life leaves boards as they are.
                room.revision = viewer.revision = room.revision + 1
                total += self._count(viewer, 1) + self._count(before, -1)
            if (row := _as_row(viewer)) != stored:
                rows.append((room.pk, *row))
            if viewer.name != before.name and viewer.contribution and user_id not in giving:
                self._post(viewer, viewer.named_at, 0)
        insert(_SAVE, rows)
        posted = [Posted(v.user_id, v.position, v.name, *gift) for v, *gift in self._posted]
        postings.post(room, posted, erasing=erasing)
        insert(
            "INSERT INTO leaderboard_gift (room_id, key, user_id, amount, at, refunded) VALUES {}"
            " ON CONFLICT (room_id, key) DO UPDATE SET user_id = excluded.user_id,"
            " amount = excluded.amount, at = excluded.at, refunded = excluded.refunded",
            ((room.pk, key, *gift) for key, gift in self._changed_gifts.items()),
        )
        room.total_digits = str(total)
        room.checksum %= CHECKSUM_MODULUS
        room.save()

    def _count(self, viewer: Viewer, sign: int) -> int:
        """Add a standing to the room's figures, or take it off. Returns its part of the total."""
        if viewer.state == UNLISTED:
            return 0
        room = self.room
        room.viewers += sign
        room.online += sign * (viewer.state == ONLINE)
        room.checksum += sign * mark(
            viewer.user_id, viewer.contribution, viewer.entered_at, viewer.state
        )
        return sign * viewer.contribution


def _make_users(viewers: list[Viewer]) -> None:
    """See that they are among all users for good. Where they are, nothing is written."""
    if new := [viewer for viewer in viewers if viewer.position == ids.UNKNOWN]:
        for viewer, at in zip(new, ids.assign([v.user_id for v in new]).tolist(), strict=True):
            viewer.position = at
    named = Bitmap.of([viewer.position for viewer in viewers])
    stored = chunks.manifest([ALL_USERS, KEPT_USERS], named.chunks)
    missing = dict(named.chunks)
    for number, refs in stored.items():
        existing, kept = blobs.load(refs)
        missing[number] -= missing[number] & existing & kept
    if strangers := Bitmap(missing):
        changes.keep_users(strangers)
