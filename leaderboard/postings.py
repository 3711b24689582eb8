"""Telling the boards across rooms, and the event `bitsift_gift`, which gifts count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core.database import execute, insert
from leaderboard import times
from leaderboard.models import Posting, Room
from tags.bitmaps import periods
from tags.bitmaps.planes import UNIT
from tags.query.names import GIFT
from tags.store import days, own_events, own_occurrences
from tags.store.lock import assert_writing, writing
from tags.store.tail import Sent

_GIFTS_AT_ONCE = 50_000


class Posted(NamedTuple):
    """As in a `Posting`."""

    user_id: str
    position: int
    name: str
    at: int
    amount: int


def last() -> int:
    """The number of the latest. Numbers follow the order of commits."""
    return execute("SELECT MAX(id) FROM leaderboard_posting")[0][0] or 0


def in_any_volume() -> str:
    """A condition that lets the index of users serve."""
    [(highest,)] = execute("SELECT MAX(volume) FROM leaderboard_posting")
    return f"volume IN ({','.join(map(str, range((highest or 0) + 1)))})"


def post(room: Room, gifts: Sequence[Posted], *, erasing: bool = False) -> None:
    assert_writing()
    if not gifts or room.deleted_at or not room.posted:
        return
    volume = last() // Posting.VOLUME
    insert(
        f"INSERT INTO leaderboard_posting (volume, host, {', '.join(Posted._fields)}) VALUES {{}}",
        ((volume, room.host, *gift) for gift in gifts),
    )
    if erasing:  # Their occurrences are gone already.
        return
    about = {own_events.ROOM: room.key} | ({own_events.HOST: room.host} if room.host else {})
    zone, by_day = days.zone(), defaultdict(list)
    for _user_id, position, _name, at, amount in gifts:
        if amount and (day := times.moment(at).astimezone(zone).toordinal()) <= periods.LAST_DAY:
            properties = {own_events.AMOUNT: abs(amount) * UNIT, **about}
            by_day[day].append(Sent(position, at, True, None, properties, withdraws=amount < 0))
    if by_day:
        own_occurrences.add(GIFT, by_day)


def post_room(room: Room, sign: int) -> None:
    """All the gifts that count in it or, with -1, their withdrawal."""
    for some in counted(room):
        post(room, [gift._replace(amount=sign * gift.amount) for gift in some])


def counted(room: Room) -> Iterator[list[Posted]]:
    sql = (
        "SELECT gift.key, gift.user_id, position, name, at, amount FROM leaderboard_gift gift"
        " JOIN leaderboard_standing standing USING (room_id, user_id)"
        " WHERE room_id = %s AND gift.key > %s AND NOT refunded AND NOT hidden"
        " ORDER BY gift.key LIMIT %s"
    )
    after = ""
    while rows := execute(sql, [room.pk, after, _GIFTS_AT_ONCE]):
        yield [Posted._make(row[1:]) for row in rows]
        after = rows[-1][0]


def post_earlier_rooms() -> None:
    """Those that an earlier version stored. It may be cut short."""
    while Room.objects.filter(posted=False).exists():
        with writing():
            viewers = 0
            for room in Room.objects.filter(posted=False).order_by("pk")[:1000]:
                room.posted = True
                room.save()
                post_room(room, 1)
                if (viewers := viewers + room.viewers) > _GIFTS_AT_ONCE:
                    break
