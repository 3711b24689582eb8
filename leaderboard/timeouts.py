"""Silent viewers. Reading a room begins by marking those who have timed out meanwhile."""

from django.db.models import QuerySet

from config.database import write_if_possible
from leaderboard import rooms, times
from leaderboard.ledger import Ledger
from leaderboard.models import Room, Standing
from tags.store.lock import writing

_PER_TRANSACTION = 5000


def settled(room: Room) -> Room:
    """Make the stored states true of this second. Not for use while `reading`.

    While nothing can be written, heartbeats included, the room stays as it last was.
    """
    second = times.now() // 1000  # So a watched room is written once a second at most.
    with write_if_possible():
        while _crossing(room, second).exists():
            with writing():
                stepped = rooms.current(room.pk)
                _step(stepped, second)
            room = stepped
    return room


def settle_all() -> None:
    for room in Room.objects.filter(finalised_at=None, timeout__gt=0, online__gt=0):
        settled(room)


def _cutoff(room: Room, second: int) -> int:
    if room.finalised_at:
        return room.cutoff
    if not room.timeout:
        return times.NEVER
    due = (second - room.timeout) * 1000
    # Another reader, a second ahead of this one, has moved it further. Leave it there.
    return room.cutoff if due < room.cutoff <= times.now() - room.timeout * 1000 else due


def _crossing(room: Room, second: int) -> QuerySet[Standing]:
    """Those last seen between the stored cutoff and the due one."""
    low, high = sorted([room.cutoff, _cutoff(room, second)])
    if low == high:
        return Standing.objects.none()
    return Standing.objects.filter(room=room, seen_at__gt=low, seen_at__lte=high)


def _step(room: Room, second: int) -> None:
    """Move the cutoff towards where it is due. A longer timeout moves it back."""
    due, crossing = _cutoff(room, second), _crossing(room, second)
    forward = due > room.cutoff
    nearest_first = crossing.order_by("seen_at" if forward else "-seen_at")
    for edge in nearest_first.values_list("seen_at", flat=True)[_PER_TRANSACTION:][:1]:
        due = edge if forward else edge - 1
        crossing = crossing.filter(**{"seen_at__lte" if forward else "seen_at__gte": edge})
    users = list(crossing.values_list("user_id", flat=True))
    ledger = Ledger(room, users)
    for user_id in users:
        ledger.viewer(user_id)
    room.cutoff = due
    ledger.save()
