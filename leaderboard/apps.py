from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LeaderboardConfig(AppConfig):
    name = "leaderboard"
    verbose_name = _("Rooms")

    def ready(self) -> None:
        from core.commands import starting
        from jobs.worker import watching

        starting.connect(_post_earlier_rooms)
        watching.connect(_keep_boards_current)


def _post_earlier_rooms(**kwargs: Any) -> None:
    from leaderboard.models import Room

    if Room.objects.filter(posted=False).exists():
        from leaderboard import postings  # Late, since every command's start would pay for it.

        postings.post_earlier_rooms()


def _keep_boards_current(**kwargs: Any) -> None:
    from leaderboard.across import upkeep  # Late, since only a worker needs it.

    upkeep.run()
