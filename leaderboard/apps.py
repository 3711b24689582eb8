from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LeaderboardConfig(AppConfig):
    name = "leaderboard"
    verbose_name = _("Rooms")

    def ready(self) -> None:
        from leaderboard import actions
        from tags import history
        from tags.erasure import erased
        from tags.store import orphans
        from tags.store.upkeep import emptying

        history.WORDING.update(actions.WORDING)
        emptying.connect(_empty)
        erased.connect(_erase)
        orphans.asking.connect(_in_any_room)


def _erase(ids: list[str], hash_tags: set[str], **kwargs: Any) -> None:
    from leaderboard import erasing

    hash_tags.update(erasing.erase(ids))


def _in_any_room(ids: list[str], **kwargs: Any) -> list[str]:
    from leaderboard import erasing

    return erasing.in_any_room(ids)


def _empty(**kwargs: Any) -> None:
    from leaderboard import rooms

    rooms.remove_all()
