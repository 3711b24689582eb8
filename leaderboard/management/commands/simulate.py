import time
from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.utils.translation import gettext as _

from core.commands import BitsiftCommand
from core.errors import Conflict, Refusal, quoted
from leaderboard import feed, rooms, simulation, times
from leaderboard.models import Room

_LIMITS = {"viewers": 1_000_000, "seconds": 24 * 3600, "rate": 10_000}


class Command(BitsiftCommand):
    help = (
        "Play a made-up broadcast into a room, with late and repeated events."
        " Its viewers, sim-1 and so on, become users."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("room", nargs="?", default="simulated", help="a new or simulated room")
        parser.add_argument("--viewers", type=int, default=500, help="in a new room (500)")
        parser.add_argument("--seconds", type=int, default=60, help="how long it lasts (60)")
        parser.add_argument(
            "--rate", type=int, default=simulation.EVENTS_PER_SECOND, help="events a second (10)"
        )
        parser.add_argument(
            "--fast", action="store_true", help="play the seconds just past, without waiting"
        )

    def handle(self, *, room: str, fast: bool, **options: Any) -> None:
        for name, limit in _LIMITS.items():
            if not 1 <= options[name] <= limit:
                raise Refusal(
                    _("--%(name)s is from 1 to %(limit)s.") % {"name": name, "limit": f"{limit:,}"}
                )
        played, seconds = _simulated_room(room, options["viewers"]), options["seconds"]
        broadcast = simulation.Broadcast(simulation.crowd_of(played), options["rate"])
        self.note(_("Playing. Watch it at %s") % played.get_absolute_url())
        first, show = times.now() // 1000 - (seconds if fast else 0), self.progress()
        totals: Counter[str] = Counter()
        for second in range(first, first + seconds):
            time.sleep(max(0, second + 1 - times.now() / 1000))
            receipt = feed.receive(played.key, broadcast.delivered(second, second))
            totals.update(
                accepted=receipt.accepted, repeated=receipt.duplicates, lost=len(receipt.rejected)
            )
            show((second - first) / seconds)
        self.stdout.write(
            _("Accepted: %(accepted)s. Duplicates: %(repeated)s. Rejected: %(lost)s.") % totals
        )


def _simulated_room(key: str, viewers: int) -> Room:
    room = Room.objects.filter(key=rooms.clean_key(key)).first()
    if room is None:
        return simulation.create_room(key, [f"sim-{n}" for n in range(1, viewers + 1)])
    if not room.simulated:
        raise Conflict(_("The room %s has real events. Choose another key.") % quoted(key))
    if room.finalised_at:
        raise rooms.frozen()
    return room
