"""Finding and listing rooms, and settling them: marking the viewers who have timed out."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from core.database import write_if_possible
from core.errors import Conflict, NotFound, Refusal, quoted
from leaderboard import times
from leaderboard.ledger import Ledger
from leaderboard.models import Room, Standing
from tags.store.ids import clean_id
from tags.store.lock import writing

QUIET = timedelta(days=1)  # A broadcast with no event for this long is taken to be over.
PER_TRANSACTION = 5000


def clean_key(raw: str) -> str:
    try:
        return clean_id(raw)
    except Refusal:
        raise Refusal(
            _("A room's key is 1 to 255 characters, none of them a control character.")
        ) from None


def named(key: str) -> Room:
    if room := Room.objects.filter(key=clean_key(key)).first():
        return room
    raise NotFound(_("There is no room %s. Its first event creates it.") % quoted(key))


def current(pk: int) -> Room:
    try:
        return Room.objects.get(pk=pk)
    except Room.DoesNotExist:
        raise NotFound(_("There is no such room.")) from None


@contextmanager
def editing(room: Room) -> Iterator[Room]:
    """The room as it is now, locked, unless its result is frozen."""
    with writing():
        room = current(room.pk)
        if room.finalised_at:
            raise frozen()
        yield room


def frozen() -> Conflict:
    return Conflict(_("This room is finalised. Reopen it to change its result."))


def listed(term: str = "", *, finished: bool = False) -> QuerySet[Room]:
    """Those with `term` in their key or host, or else the live or the finished ones."""
    busiest_first = Room.objects.order_by("-online", "-last_event_at", "-pk")
    if term:
        return busiest_first.filter(Q(key__icontains=term[:255]) | Q(host__icontains=term[:255]))
    if finished:
        return Room.objects.exclude(_still_live()).order_by("-last_event_at", "-pk")
    return busiest_first.filter(_still_live())


def of_host(host: str) -> QuerySet[Room]:
    return Room.objects.filter(host=host).order_by("-last_event_at", "-pk")


def latest_hosts() -> list[str]:
    hosts = Room.objects.exclude(host="").order_by("-pk").values_list("host", flat=True)
    return sorted(set(hosts[:1000]))


def _still_live() -> Q:
    """A simulated room waits to be played, however long it is quiet."""
    lately = Q(last_event_at__gt=timezone.now() - QUIET) | Q(simulated=True)
    return Q(finalised_at=None) & lately


def is_live(room: Room) -> bool:
    return Room.objects.filter(_still_live(), pk=room.pk).exists()


def settled(room: Room) -> Room:
    """Make the stored states true of this second. Not for use while `reading`.

    While nothing can be written, heartbeats included, the room stays as it last was.
    """
    second = times.now() // 1000  # So a watched room is written once a second at most.
    with write_if_possible():
        while _crossing(room, second).exists():
            with writing(ahead=True):
                stepped = current(room.pk)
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
    for edge in nearest_first.values_list("seen_at", flat=True)[PER_TRANSACTION:][:1]:
        due = edge if forward else edge - 1
        crossing = crossing.filter(**{"seen_at__lte" if forward else "seen_at__gte": edge})
    users = list(crossing.values_list("user_id", flat=True))
    ledger = Ledger(room, users)
    for user_id in users:
        ledger.viewer(user_id)
    room.cutoff = due
    ledger.save()
