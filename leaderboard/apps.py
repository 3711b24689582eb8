from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LeaderboardConfig(AppConfig):
    name = "leaderboard"
    verbose_name = _("Rooms")

    def ready(self) -> None:
        from leaderboard import actions
        from tags import history
        from tags.store.upkeep import emptying

        history.WORDING.update(actions.WORDING)
        emptying.connect(_empty)


def _empty(**kwargs: Any) -> None:
    from leaderboard import rooms

    rooms.remove_all()
