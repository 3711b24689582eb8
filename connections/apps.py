from typing import Any

from django.apps import AppConfig


class ConnectionsConfig(AppConfig):
    name = "connections"

    def ready(self) -> None:
        from jobs.worker import working
        from tags.models.catalogue import renaming

        working.connect(_schedule)
        renaming.connect(_follow)


def _schedule(**kwargs: Any) -> None:
    from connections import scheduler  # Late, since only a worker needs it.

    scheduler.start()


def _follow(target: Any, name: str, **kwargs: Any) -> None:
    from connections.sources import renames  # Late, or every command would load the importer.

    renames.follow(target, name)
