"""Which workers are alive. Times are the database's, since machines' clocks can differ."""

import os
import socket
from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now

from config.jobs.models import Worker

BEAT_SECONDS = 10
SILENCE = timedelta(seconds=45)


def beat() -> None:
    host, pid = socket.gethostname(), os.getpid()
    if not Worker.objects.filter(host=host, pid=pid).update(beat_at=Now()):
        Worker.objects.create(host=host, pid=pid, beat_at=Now())


def alive() -> QuerySet[Worker]:
    return Worker.objects.filter(beat_at__gte=Now() - SILENCE).order_by("host", "pid")


def forget_silent() -> None:
    Worker.objects.filter(beat_at__lt=Now() - SILENCE).delete()
