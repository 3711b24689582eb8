"""Fills an empty installation with each app's generated data."""

import random
from datetime import date
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.errors import Conflict, Refusal
from dashboard.demo import population
from jobs.running import Attempt, Progress
from leaderboard import feed, simulation, times
from leaderboard.models import Room
from tags import changes
from tags.bitmaps import periods
from tags.catalogue.targets import Catalogue
from tags.models import Installation, Segment
from tags.segments import id_pages
from tags.store import chunks, days
from tags.store.catalogue import parse
from tags.views.links import builder_url

USERS = 1_000_000
MAX_USERS = 1_000_000_000
KEY = "Friday night live"
_VIEWERS = 600
_SECONDS_PLAYED = 180
_HOSTS = ("Mei Sings", "Night Owl Radio", "小鹿厨房", "Pixel Kart", "Tea with Lan")
_WEEKS = 4
_EVENING = 19 * 3_600_000


def add_rooms(users: int) -> None:
    """A live one and some weeks of others. Their viewers are among users 1 to `users`."""
    chance = random.Random(0)
    vips = id_pages.page(parse("vip AND active AND NOT banned"), 10_000).ids
    regulars = chance.sample(vips, min(len(vips), simulation.REGULARS))
    others = chance.sample(range(1, users + 1), min(users, _VIEWERS))
    crowd = list(dict.fromkeys(map(str, [*regulars, *others])))
    _add_past_rooms(crowd, chance)
    simulation.create_room(KEY, crowd, _HOSTS[0])
    last = times.now() // 1000 - 1
    broadcast = simulation.Broadcast(crowd, seed="demo")
    feed.receive(KEY, broadcast.delivered(last - _SECONDS_PLAYED, last))


def _add_past_rooms(crowd: list[str], chance: random.Random) -> None:
    """Each host broadcasts once a week, to fans who are partly their own."""
    today, zone = days.today().toordinal(), days.zone()
    for number, host in enumerate(_HOSTS):
        regulars, others = crowd[: simulation.REGULARS], crowd[simulation.REGULARS :]
        fans = chance.sample(regulars, len(regulars)) + others[number::3]
        for day in range(today - 2 - number, today - 7 * _WEEKS, -7):
            key, began = f"{host} {date.fromordinal(day)}", periods.midnight(day, zone) + _EVENING
            gifts = min(len(fans), chance.randrange(60, 200))
            feed.receive(key, simulation.past_broadcast(key, fans, began, gifts), host)
            Room.objects.filter(key=key).update(last_event_at=times.moment(began))


def fill(actor: Actor, users: int, progress: Progress, attempt: Attempt | None = None) -> None:
    if not 1 <= users <= MAX_USERS:
        raise Refusal(_("Ask for between 1 and %s users.") % f"{MAX_USERS:,}")
    if chunks.total() or Catalogue().in_use() or Segment.objects.exists():
        raise _not_empty()
    draft = population.draft_of(users, days.today(), lambda done: progress(0.6 * done))

    with changes.applying(draft, actor, "demo") as outcome:
        if chunks.total() != users or outcome.new_users != users:  # Users arrived meanwhile.
            raise _not_empty()
        population.furnish(actor)
        add_rooms(users)
        # Generated days were never cut from times, so they leave the time zone open.
        Installation.objects.update(demo=True, event_zone="")
        if attempt:
            attempt.finish({})


def fill_as_job(attempt: Attempt, actor: dict[str, Any]) -> None:
    fill(Actor(**actor), USERS, attempt.progress, attempt)


def first_page() -> str:
    return builder_url(population.SEGMENTS["Monthly VIPs"][0])


def _not_empty() -> Conflict:
    return Conflict(_("Demo data goes only into an empty installation, and this one has data."))
