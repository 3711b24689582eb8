from typing import NamedTuple

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Footprint(NamedTuple):
    """What lets a job overtake those before it in its lane. None stands for anything."""

    claims: list[str] | None = None  # What it may change.
    avoids: list[str] | None = None  # It waits for each job that claims one of these.


ANYTHING = Footprint()


class Job(models.Model):
    """Background work and its progress. The queue itself is django-tasks-db's."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    ACTIVE = (State.WAITING, State.RUNNING)
    LANGUAGE = "_language"  # The one key in `arguments` that is not for the function.

    function = models.CharField(max_length=200)  # A key of `settings.JOBS`.
    arguments = models.JSONField(default=dict)
    lane = models.CharField(max_length=20, blank=True)  # Its jobs run one at a time, oldest first.
    claims = models.JSONField(null=True)  # See `Footprint`.
    avoids = models.JSONField(null=True)
    quick = models.BooleanField(db_default=False)  # A worker runs it beside a long job.
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)  # Stays 0 for a command's own work.
    progress = models.FloatField(default=0)
    result = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    beat_at = models.DateTimeField(null=True)

    @classmethod
    def ended(cls) -> "models.QuerySet[Job]":
        return cls.objects.exclude(state__in=cls.ACTIVE)

    @classmethod
    def ready(cls) -> list["Job"]:
        """Those that are waiting, and that nothing in their lane holds up."""
        active = list(cls._active())
        return [job for job in active if job.state == cls.State.WAITING and job._passes(active)]

    @classmethod
    def _active(cls) -> "models.QuerySet[Job]":
        return cls.objects.filter(state__in=cls.ACTIVE).defer("arguments", "result").order_by("pk")

    def first_ahead(self) -> "Job | None":
        """The oldest job of its lane, for as long as it must wait for any."""
        ahead = list(self._active().filter(lane=self.lane, pk__lt=self.pk))
        return None if self._passes(ahead) else ahead[0]

    def _passes(self, active: list["Job"]) -> bool:
        return not self.lane or all(
            None not in (self.avoids, other.claims) and {*self.avoids}.isdisjoint(other.claims)
            for other in active
            if other.lane == self.lane and other.pk < self.pk
        )

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def label(self) -> str:
        return str(settings.JOBS.get(self.function, [self.function])[0])

    @property
    def language(self) -> str:
        """That of whoever started it."""
        return self.arguments.get(self.LANGUAGE, settings.LANGUAGE_CODE)

    @property
    def percent(self) -> int:
        return int(self.progress * 100)


class Worker(models.Model):
    """A worker process, and when it last said that it is alive."""

    host = models.CharField(max_length=255)
    pid = models.PositiveBigIntegerField()
    beat_at = models.DateTimeField()
