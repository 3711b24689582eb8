"""Finding, listing and removing rooms."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from config.database import execute
from config.errors import Conflict, NotFound, Refusal, quoted
from leaderboard import ranking
from leaderboard.models import Room
from tags.store.ids import clean_id
from tags.store.lock import writing

QUIET = timedelta(days=1)  # A broadcast with no event for this long is taken to be over.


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


def busiest_first() -> QuerySet[Room]:
    return Room.objects.order_by("-online", "-last_event_at", "-pk")


def still_live() -> Q:
    """A simulated room waits to be played, however long it is quiet."""
    lately = Q(last_event_at__gt=timezone.now() - QUIET) | Q(simulated=True)
    return Q(finalised_at=None) & lately


def is_live(room: Room) -> bool:
    return Room.objects.filter(still_live(), pk=room.pk).exists()


def remove_all() -> None:
    """Call while `writing`."""
    gone = list(Room.objects.all())
    for table in ("gift", "standing", "room"):
        execute(f"DELETE FROM leaderboard_{table}")
    transaction.on_commit(lambda: ranking.forget(gone))
