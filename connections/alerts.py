"""Telling webhooks of held and failed runs."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from connections.models import Connection, Run
from connections.systems import registry
from core.errors import Refusal

logger = logging.getLogger(__name__)
_RETRY, _GIVE_UP = timedelta(minutes=5), timedelta(days=1)


def due() -> QuerySet[Run]:
    return Run.objects.filter(alert_at__lte=timezone.now(), state__in=Run.STOPPED)


def send_due() -> None:
    for run in list(due()):
        now = timezone.now()
        if not due().filter(pk=run.pk).update(alert_at=now + _RETRY):
            continue  # Another process is sending it.
        told = [_tell(connection, run) for connection in Connection.objects.filter(alerts=True)]
        if all(told) or now - (run.ended_at or now) > _GIVE_UP:
            run.set(alert_at=None)


def _tell(connection: Connection, run: Run) -> bool:
    from connections.systems import webhook  # Late, as in the registry.

    task = run.task
    data: dict[str, Any] = {task.kind: task.name, "run": run.pk, "state": run.state}
    if run.delivery_id or run.state == Run.State.HELD:  # A source's error may quote its rows.
        data["error"] = run.error
    data["url"] = f"{settings.BITSIFT_PUBLIC_URL or ''}{task.get_absolute_url()}"
    try:
        with registry.opened(connection).posting() as post:
            body = webhook.message(f"run.{run.state}", run.ended_at or timezone.now(), data)
            post(f"msg_{run.key}_{run.state}", body)
    except Refusal as refusal:
        logger.warning("An alert was not delivered: %s", refusal)
        return False
    return True
