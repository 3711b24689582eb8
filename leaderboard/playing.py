"""Playing a simulated room from its page: one short task a second, so other jobs get their turn."""

from django.utils.translation import gettext as _
from django_tasks import task

from core.errors import Refusal
from leaderboard import feed, rooms, simulation, times
from leaderboard.models import Room
from tags.store.lock import writing

MINUTES = 5
_LARGEST_CROWD = 2000
_CATCH_UP_SECONDS = 5  # After a long job, the rest of the pause is skipped.


def is_playing(room: Room) -> bool:
    return room.playing_until > times.now()


def start(room: Room) -> None:
    with rooms.editing(room) as room:
        if not room.simulated:
            raise Refusal(_("Only a simulated room can be played."))
        if not is_playing(room):
            now = times.now()
            room.playing_until = now + MINUTES * 60_000
            room.save()
            play.enqueue(room.pk, room.playing_until, now // 1000 - 1)


def stop(room: Room) -> None:
    with writing():
        Room.objects.filter(pk=room.pk).update(playing_until=times.NEVER)


@task()
def play(pk: int, until: int, first: int) -> None:
    """Play from second `first` to the last whole one. `until` tells this run from a later one."""
    with writing():
        room = Room.objects.filter(pk=pk, playing_until=until).first()
        if room is None or not is_playing(room):
            return
        last = times.now() // 1000 - 1
        crowd = simulation.crowd_of(room, _LARGEST_CROWD)
        broadcast = simulation.Broadcast(crowd, seed=f"{until:x}")
        feed.receive(room.key, broadcast.delivered(max(first, last - _CATCH_UP_SECONDS), last))
        play.using(run_after=times.moment((last + 2) * 1000)).enqueue(pk, until, last + 1)
