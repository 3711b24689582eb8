from typing import Any

from django.apps import AppConfig


class ConnectionsConfig(AppConfig):
    name = "connections"

    def ready(self) -> None:
        from jobs.worker import working

        working.connect(_schedule)


def _schedule(**kwargs: Any) -> None:
    from connections import scheduler  # Late, since only a worker needs it.

    scheduler.start()
