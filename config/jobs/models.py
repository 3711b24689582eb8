from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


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

    function = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict)
    lane = models.CharField(max_length=20, blank=True)  # Its jobs run one at a time, oldest first.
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
    def ready(cls) -> "models.QuerySet[Job]":
        """Those that are waiting, and have nothing before them in their lane."""
        ahead = cls.objects.filter(
            state__in=cls.ACTIVE, lane=models.OuterRef("lane"), pk__lt=models.OuterRef("pk")
        )
        free = models.Q(lane="") | ~models.Exists(ahead)
        return cls.objects.filter(free, state=cls.State.WAITING).order_by("pk")

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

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
