"""Fills an empty installation with each app's generated data."""

from collections.abc import Callable
from typing import Any

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, Refusal
from config.jobs.running import Attempt, Progress
from leaderboard import demo as demo_room
from tags import demo
from tags.models import Installation, Segment, Target
from tags.store import changes, chunks, days
from tags.views.links import builder_url

USERS = 1_000_000
MAX_USERS = 1_000_000_000


def fill(
    actor: Actor, users: int, progress: Progress, then: Callable[[], None] = lambda: None
) -> None:
    if not 1 <= users <= MAX_USERS:
        raise Refusal(_("Ask for between 1 and %s users.") % f"{MAX_USERS:,}")
    if chunks.total() or Target.objects.exclude(key=None).exists() or Segment.objects.exists():
        raise _not_empty()
    draft = demo.draft_of(users, days.today(), lambda done: progress(0.6 * done))

    def finish(outcome: changes.Outcome) -> None:
        if chunks.total() != users or outcome.new_users != users:  # Users arrived meanwhile.
            raise _not_empty()
        demo.furnish(actor)
        demo_room.furnish(users)
        # Generated days were never cut from times, so they leave the time zone open.
        Installation.objects.update(demo=True, event_zone="")
        then()

    changes.apply(draft, actor, "demo", then=finish)


def fill_as_job(attempt: Attempt, actor: dict[str, Any]) -> None:
    fill(Actor(**actor), USERS, attempt.progress, then=lambda: attempt.finish({}))


def first_page() -> str:
    return builder_url(demo.SEGMENTS["Monthly VIPs"][0])


def _not_empty() -> Conflict:
    return Conflict(_("Demo data goes only into an empty installation, and this one has data."))
