"""Telling the boards across rooms, and the event `bitsift_gift`, which gifts count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from core.database import execute, insert
from leaderboard import times
from leaderboard.models import Room
from tags.bitmaps import periods
from tags.bitmaps.planes import UNIT
from tags.models.catalogue import GIFT
from tags.store import days, own_events, own_occurrences
from tags.store.lock import assert_writing, writing
from tags.store.tail import Sent

# A giver's ID and position, and a gift's time and amount, which is negative if it ceases to count.
Posted = tuple[str, int, int, int]
_GIFTS_AT_ONCE = 50_000


def post(room: Room, gifts: Sequence[Posted]) -> None:
    assert_writing()
    if not gifts or room.deleted_at or not room.posted:
        return
    insert(
        "INSERT INTO leaderboard_posting (host, user_id, position, at, amount) VALUES {}",
        ((room.host, *gift) for gift in gifts),
    )
    about = {own_events.ROOM: room.key} | ({own_events.HOST: room.host} if room.host else {})
    zone = days.zone()
    coming: dict[int, list[Sent]] = defaultdict(list)
    going: dict[int, list[Sent]] = defaultdict(list)
    for _user_id, position, at, amount in gifts:
        if (day := times.moment(at).astimezone(zone).toordinal()) <= periods.LAST_DAY:
            sent = Sent(position, at, True, None, {own_events.AMOUNT: abs(amount) * UNIT, **about})
            (coming if amount > 0 else going)[day].append(sent)
    if coming:
        own_occurrences.add(GIFT, coming)
    if going:
        own_occurrences.remove(GIFT, going)


def post_room(room: Room, sign: int) -> None:
    """All the gifts that count in it or, with -1, their withdrawal."""
    for some in counted(room):
        post(
            room, [(user_id, position, at, sign * amount) for user_id, position, at, amount in some]
        )


def counted(room: Room) -> Iterator[list[Posted]]:
    sql = (
        "SELECT gift.key, gift.user_id, position, at, amount FROM leaderboard_gift gift"
        " JOIN leaderboard_standing standing USING (room_id, user_id)"
        " WHERE room_id = %s AND gift.key > %s AND NOT refunded AND NOT hidden"
        " ORDER BY gift.key LIMIT %s"
    )
    after = ""
    while rows := execute(sql, [room.pk, after, _GIFTS_AT_ONCE]):
        yield [row[1:] for row in rows]
        after = rows[-1][0]


def name_givers(names: Iterable[tuple[str, str, int]]) -> None:
    """IDs, each with a name and when it was given. The latest stays."""
    insert(
        "INSERT INTO leaderboard_giver (user_id, name, named_at) VALUES {} ON CONFLICT (user_id)"
        " DO UPDATE SET name = excluded.name, named_at = excluded.named_at"
        " WHERE excluded.named_at >= leaderboard_giver.named_at",
        names,
    )


def post_earlier_rooms() -> None:
    """Those that an earlier version stored, one to a transaction."""
    for pk in list(Room.objects.filter(posted=False).values_list("pk", flat=True)):
        with writing():
            for room in Room.objects.filter(pk=pk, posted=False):
                room.posted = True
                room.save()
                post_room(room, 1)
                named = room.standing_set.filter(contribution__gt=0, hidden=False).exclude(name="")
                name_givers(named.values_list("user_id", "name", "named_at"))
