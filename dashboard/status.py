"""The status page: what is answering, what is at work, and how much is stored."""

import re
import tomllib
from contextlib import suppress
from datetime import timedelta
from functools import cache
from importlib import metadata
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Count, Q, Sum
from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.access import requires
from accounts.roles import Right
from connections import runs
from core import redis_urls
from core.database import database_bytes
from core.environment import BASE_DIR
from jobs import worker
from jobs.models import Job
from jobs.worker import KEEP_JOBS
from tags.catalogue import suppression
from tags.erasure import finish
from tags.models import Attribute, Blob, Segment, Tag
from tags.store import chunks

_JOBS_LISTED = 20  # Of each state.
_JOBS_WATCHED = 6
_TWINS_LISTED = 50


@requires(Right.ADMIN)
def status_page(request: HttpRequest) -> HttpResponse:
    context = {
        "version": version(),
        "database": connection.display_name,
        "redis": _redis(),
        "workers": list(worker.alive()),
        "unfinished": finish.unfinished(),
        "twins": _twins(),
        "sizes": _sizes(),
        "states": dict(Job.objects.values_list("state").annotate(Count("pk"))),
        "jobs": _jobs(),
        "days": KEEP_JOBS.days,
    }
    return render(request, "dashboard/status.html", context)


@cache
def version() -> str:
    if (BASE_DIR / "manage.py").exists():  # A checkout is not an installed package.
        return tomllib.loads((BASE_DIR / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    return metadata.version("bitsift")


def _redis() -> dict[str, Any] | None:
    if not settings.REDIS_URL:
        return None
    # Late, because loading redis-py would slow a start without Redis.
    from tags.engines.redis_connection import connection_to

    address, server = redis_urls.address(settings.REDIS_URL), connection_to(settings.REDIS_URL)
    if not (fault := server.fault()) and server.is_cluster:
        address = ", ".join(sorted(node.name for node in server.client.get_primaries()))
    return {"address": address, "fault": fault}


def _twins() -> dict[str, Any]:
    count, sets = suppression.twin_ids(_TWINS_LISTED)
    return {"count": count, "sets": [[(id_, _spelled_out(id_)) for id_ in ids] for ids in sets]}


def _spelled_out(user_id: str) -> str:
    """With the code of each character that would not show."""
    shown = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in user_id)
    return re.sub("^ | $", "<U+0020>", shown)


def jobs_to_watch() -> list[Job]:
    """The first few that are under way, or failed in the last day."""
    long_ago = Q(state=Job.State.FAILED, created_at__lt=timezone.now() - timedelta(days=1))
    return _jobs(~long_ago)[:_JOBS_WATCHED]


def _jobs(*only: Q) -> list[Job]:
    jobs = Job.objects.filter(*only).exclude(function=runs.JOB)  # Those have pages of their own.
    jobs = jobs.defer("arguments", "result").order_by("-pk")
    states = (Job.State.RUNNING, Job.State.WAITING, Job.State.FAILED)
    return [job for state in states for job in jobs.filter(state=state)[:_JOBS_LISTED]]


def contents() -> dict[str, int]:
    return {
        "users": chunks.total(),
        "tags": Tag.objects.count(),
        "attributes": Attribute.objects.count(),
        "segments": Segment.objects.count(),
    }


def _sizes() -> dict[str, int]:
    return contents() | {
        "stored": Blob.objects.aggregate(bytes=Sum(Length("data"), default=0))["bytes"],
        "database": database_bytes(),
        "files": _file_bytes(),
    }


def _file_bytes() -> int:
    total = 0
    for folder in ("uploads", "exports"):
        for path in (settings.DATA_DIR / folder).rglob("*"):
            with suppress(FileNotFoundError):  # The worker may be tidying.
                total += path.stat().st_size if path.is_file() else 0
    return total
