"""Connections, the sources and deliveries that use them, and their runs."""

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Account, Token
from jobs.models import Job
from tags.models import Channel, Segment, Target, Upload, random_key


class Named(models.Model):
    name = models.CharField(max_length=255)
    key = models.TextField(unique=True)

    class Meta:
        abstract = True
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name


class Connection(Named):
    kind = models.CharField(max_length=10)  # A key of `connections.systems.registry.KINDS`.
    address = models.TextField()  # What may be shown of its URL.
    sealed = models.TextField()  # Its `Secrets`, encrypted.
    alerts = models.BooleanField(default=False)  # A webhook that hears of held and failed runs.


class Task(Named):
    """A source or a delivery. No two of either kind share a name."""

    kind = ""
    runs: "models.Manager[Run]"

    connection = models.ForeignKey(Connection, models.PROTECT)
    path = models.TextField(blank=True)
    schedule = models.CharField(max_length=200, blank=True)  # Cron, in local time.
    paused = models.BooleanField(default=False)
    next_at = models.DateTimeField(null=True)
    hold_users = models.BigIntegerField()
    owner = models.CharField(max_length=150)  # Who saved it last.
    language = models.CharField(max_length=10)  # Theirs, in which its runs report.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta(Named.Meta):
        abstract = True

    def get_absolute_url(self) -> str:
        return reverse(self.kind, args=[self.pk])

    @property
    def last_run(self) -> "Run | None":
        return self.runs.first()


class Source(Task):
    kind = "source"

    sql = models.TextField(blank=True)
    options = models.JSONField(default=dict)  # The fields of `Options` that were chosen.
    cursor = models.CharField(max_length=255, blank=True)
    margin = models.BigIntegerField(null=True)
    minutes = models.IntegerField()
    hold_percent = models.IntegerField()
    revision = models.IntegerField(default=0)  # A run of an earlier one must not commit.
    # What its runs have found:
    position = models.JSONField(null=True)  # See `connections.sources.cursors`.
    columns = models.JSONField(default=list)
    targets = models.ManyToManyField(Target, related_name="sources")
    sample = models.OneToOneField(Upload, models.SET_NULL, null=True, related_name="source")


class TakenFile(models.Model):
    """The content that a source last took under one name."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="files", db_index=False)
    name = models.TextField()
    stamp = models.TextField()  # Its size and time. While those stay, it is not fetched again.
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "name"], name="taken_file")]


class Send(models.TextChoices):
    ENTERED = "entered", _("Each user once, when they enter")
    ALL = "all", _("Everyone, each run")
    CHANGES = "changes", _("Who entered and who left, to mirror a list")


class Delivery(Task):
    kind = "delivery"

    segment = models.ForeignKey(Segment, models.PROTECT, null=True, related_name="deliveries")
    tag = models.ForeignKey(Target, models.CASCADE, null=True, related_name="+")  # A block list.
    send = models.CharField(max_length=10, choices=Send)
    backfill = models.BooleanField(null=True)
    columns = models.JSONField(default=list)  # Each as it was asked for, its header and its field.
    format = models.CharField(max_length=20, blank=True)
    channel = models.ForeignKey(Channel, models.PROTECT, null=True, related_name="deliveries")
    priority = models.IntegerField()
    variants = models.JSONField(default=list)  # Each one's name and weight, by name.
    holdout = models.FloatField(default=0)
    hold_factor = models.IntegerField()
    steady_days = models.IntegerField()
    quiet_days = models.IntegerField()
    # Whose right to export it rests on. With neither, it was saved at the shell.
    account = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+")
    token = models.ForeignKey(Token, models.PROTECT, null=True, related_name="+")
    started = models.BooleanField(default=False)  # A run has applied `backfill`.
    planned = models.IntegerField(default=0)  # How many runs have got so far.
    # The primary keys of the tags, named like opt-outs, in spite of which a run was released.
    disregarded = models.JSONField(default=list)

    @property
    def channel_key(self) -> str:
        return self.channel.key if self.channel else ""

    @property
    def sends_messages(self) -> bool:
        """Then caps apply, and each user is recorded as sent."""
        return self.send != Send.CHANGES and not self.tag_id


class Run(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        HELD = "held", _("Held")
        FAILED = "failed", _("Failed")

    ACTIVE = (State.WAITING, State.RUNNING)
    STOPPED = (State.HELD, State.FAILED)

    key = models.CharField(max_length=16, default=random_key)
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="runs")
    delivery = models.ForeignKey(Delivery, models.CASCADE, null=True, related_name="runs")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # Who works on it.
    asked_by = models.CharField(max_length=150, blank=True)  # Nobody, if it was scheduled.
    force = models.BooleanField(default=False)
    starts = models.IntegerField(default=0)
    error = models.TextField(blank=True)
    counts = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    alert_at = models.DateTimeField(null=True, db_index=True)  # When to tell of its stop, again.
    # Of a source:
    changes = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    rewind = models.JSONField(null=True)  # In a list, the cursor's position before it.
    # Of a delivery, once it is planned:
    number = models.IntegerField(null=True)
    planned_at = models.DateTimeField(null=True)
    owes = models.BooleanField(default=False)
    batches = models.IntegerField(default=0)  # How many have been settled.
    failures = models.IntegerField(default=0)  # Of the batch that is next.
    in_doubt = models.BooleanField(default=False)  # That batch may have arrived.
    retry_at = models.DateTimeField(null=True, db_index=True)
    again = models.BooleanField(default=False)  # Another run follows once it owes nothing.

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=[kind],
                condition=models.Q(state__in=["waiting", "running"]) | models.Q(owes=True),
                name=f"one_run_of_a_{kind}",
            )
            for kind in ("source", "delivery")
        ]

    @property
    def task(self) -> Source | Delivery:
        task = self.source or self.delivery
        assert task
        return task

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

    def set(self, **fields: object) -> None:
        """Saves just these, since others may be changing the rest."""
        Run.objects.filter(pk=self.pk).update(**fields)
        for name, value in fields.items():
            setattr(self, name, value)
