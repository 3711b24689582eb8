"""The schema. docs/architecture.md explains how the tables fit together."""

import secrets
import zoneinfo
from typing import ClassVar

import tzlocal
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from config.accounts.roles import Via
from config.jobs.models import Job

FIRST_DICTIONARY_POSITION = 2**32


def random_key() -> str:
    return secrets.token_hex(8)


class Installation(models.Model):
    """The one row that every bitmap writer locks."""

    key = models.CharField(max_length=16, default=random_key)  # Prefixes its Redis keys.
    next_position = models.BigIntegerField(default=FIRST_DICTIONARY_POSITION)
    time_zone = models.CharField(max_length=64, blank=True)  # Blank until confirmed.
    event_zone = models.CharField(max_length=64, blank=True)  # Fixed by the first event.
    has_retired = models.BooleanField(default=False)  # Then stored sizes may count too many.
    demo = models.BooleanField(default=False)
    residue = models.BigIntegerField(default=0)  # Erasing writes since SQLite was last compacted.
    compacted_at = models.DateTimeField(default=timezone.now)
    orphans_marked_at = models.DateTimeField(null=True)

    @classmethod
    def get(cls) -> "Installation":
        return cls.objects.get(pk=1)

    @property
    def zone(self) -> zoneinfo.ZoneInfo:
        return zoneinfo.ZoneInfo(self.chosen_zone or tzlocal.get_localzone_name() or "UTC")

    @property
    def chosen_zone(self) -> str:
        return self.event_zone or settings.BITSIFT_TIME_ZONE or self.time_zone


class Identifier(models.Model):
    """The dictionary: the position of each ID that is not its own position."""

    position = models.BigIntegerField(primary_key=True)
    text = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["text"], name="identifier_text")]


class Tombstone(models.Model):
    """A text ID that was erased lately, by its keyed digest. See `tags.store.fence`."""

    digest = models.BinaryField(primary_key=True)
    position = models.BigIntegerField()
    change = models.BigIntegerField()


class Kind(models.TextChoices):
    TAG = "tag", _("tag")
    ATTRIBUTE = "attribute", _("attribute")
    EVENT = "event", _("event")
    SNAPSHOT = "snapshot", _("snapshot")


class Holds(models.TextChoices):
    """The kinds of attribute."""

    CHOICE = "choice", _("choice")
    NUMBER = "number", _("number")
    DATE = "date", _("date")


class Target(models.Model):
    """Something users can have. Its bitmaps are its parts."""

    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=255)
    # Null once deleted: that frees the name, and keeps the row for the change record.
    key = models.TextField(null=True)  # noqa: DJ001
    holds = models.CharField(max_length=10, choices=Holds, blank=True)  # Attributes only.
    group = models.CharField(max_length=255, blank=True)
    description = models.TextField(blank=True)
    suppress = models.BooleanField(default=False)  # Its users are left out of every export.
    size = models.BigIntegerField(default=0)  # Of part 0, kept by every write.
    created_at = models.DateTimeField(default=timezone.now)
    created_in = models.BigIntegerField(null=True)  # The change whose undo may remove it.
    deleted_at = models.DateTimeField(null=True)
    converted = models.BooleanField(default=False)  # A target of another kind took its place.
    arrived_at = models.DateTimeField(null=True)  # When an event was last written.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="target_name")]
        indexes = [
            models.Index(fields=["key"], condition=models.Q(suppress=True), name="suppressing")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse(self.kind, args=[self.pk])


class Living(models.Manager):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def get_queryset(self) -> models.QuerySet:
        return super().get_queryset().filter(kind=self.kind, key__isnull=False)


class Tag(Target):
    objects: ClassVar[models.Manager["Tag"]] = Living(Kind.TAG)

    class Meta:
        proxy = True


class Attribute(Target):
    objects: ClassVar[models.Manager["Attribute"]] = Living(Kind.ATTRIBUTE)

    class Meta:
        proxy = True


class Event(Target):
    objects: ClassVar[models.Manager["Event"]] = Living(Kind.EVENT)

    class Meta:
        proxy = True


class Snapshot(Target):
    objects: ClassVar[models.Manager["Snapshot"]] = Living(Kind.SNAPSHOT)

    class Meta:
        proxy = True


class Draw(models.Model):
    """How a snapshot was taken. Its counts are of that moment."""

    snapshot = models.OneToOneField(Target, models.CASCADE, primary_key=True, related_name="draw")
    query = models.TextField()
    seed = models.BigIntegerField()
    pool = models.BigIntegerField()  # How many users it was drawn from.
    count = models.BigIntegerField()
    holdout = models.BigIntegerField()
    taken_by = models.CharField(max_length=150)


class Choice(models.Model):
    """One value of an attribute. Its primary key is its part."""

    attribute = models.ForeignKey(Target, models.CASCADE, related_name="choices", db_index=False)
    name = models.CharField(max_length=255)
    key = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attribute", "key"], name="choice_name")]


class LivingSegments(models.Manager["Segment"]):
    def get_queryset(self) -> models.QuerySet["Segment"]:
        return super().get_queryset().filter(key__isnull=False)


class Segment(models.Model):
    name = models.CharField(_("name"), max_length=255)
    key = models.TextField(null=True)  # noqa: DJ001 (null once deleted)
    query = models.TextField(_("query"))
    description = models.TextField(_("description"), blank=True)
    targets = models.ManyToManyField(Target, related_name="segments")
    uses = models.ManyToManyField("self", symmetrical=False, related_name="segments")
    updated_by = models.CharField(_("saved by"), max_length=150)
    updated_at = models.DateTimeField(_("saved"), default=timezone.now)
    revision = models.IntegerField(default=0)  # How often it has been saved.
    pinned = models.BooleanField(default=False)  # To the overview, for everyone.
    exported_at = models.DateTimeField(null=True)
    deleted_at = models.DateTimeField(null=True)

    objects = LivingSegments()
    with_deleted = models.Manager["Segment"]()

    class Meta:
        ordering = ["key"]
        constraints = [models.UniqueConstraint(fields=["key"], name="segment_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("segment", args=[self.pk])

    @property
    def edition(self) -> str:
        """What the builder carries while it edits this segment, to notice another's save."""
        return f"{self.pk}.{self.revision}"


class Definition(models.Model):
    """A segment's query as it was saved each time."""

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="definitions")
    query = models.TextField()
    saved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-pk"]


class SegmentSize(models.Model):
    segment = models.ForeignKey(Segment, models.CASCADE, related_name="sizes", db_index=False)
    day = models.DateField()
    size = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["segment", "day"], name="segment_day")]


class UserTotal(models.Model):
    """How many users there were on a day."""

    day = models.DateField(primary_key=True)
    size = models.BigIntegerField()


class Blob(models.Model):
    """A chunk's bytes, stored once however many rows refer to them."""

    digest = models.BinaryField(primary_key=True)
    base = models.BinaryField(null=True)  # The blob that this one is a patch of.
    codec = models.CharField(max_length=10)
    data = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(
                fields=["base"], condition=models.Q(base__isnull=False), name="blob_by_base"
            )
        ]


class Piece(models.Model):
    """Where some bytes belong: chunk `number` of part `part` of a target."""

    target = models.BigIntegerField()
    part = models.BigIntegerField()
    number = models.BigIntegerField()
    digest = models.BinaryField(db_index=True)

    class Meta:
        abstract = True


class SizedPiece(Piece):
    size = models.IntegerField()
    span = models.IntegerField()  # One past the highest offset.

    class Meta:
        abstract = True


class Chunk(SizedPiece):
    """The present state."""

    pk = models.CompositePrimaryKey("target", "part", "number")

    class Meta:
        indexes = [models.Index(fields=["number", "target"], name="chunk_by_number")]


class Hold(models.Model):
    """Keeps its pins' bytes from being swept, until it is released or expires."""

    created_at = models.DateTimeField(default=timezone.now)


class Pin(SizedPiece):
    """A chunk as it was when an export began, or bytes staged for an import."""

    hold = models.ForeignKey(Hold, models.DO_NOTHING, db_index=False)

    class Meta:
        indexes = [models.Index(fields=["hold", "target", "part", "number"], name="pin_by_hold")]


class Change(models.Model):
    """One write. Numbers follow commit order."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150)
    via = models.CharField(max_length=10, choices=Via)
    action = models.CharField(max_length=40)  # A key of `tags.history.WORDING`.
    details = models.JSONField(default=dict)
    users = models.BigIntegerField(null=True)  # How many it wrote, if it wrote users.

    class Meta:
        indexes = [models.Index(fields=["via", "id"], name="change_by_via")]


class Trace(Piece):
    """The change record: whom a change wrote (part -1), and which of them were in each part.

    An event's days are written one by one, so there the written have minus the day as their part.
    """

    WRITTEN = -1

    pk = models.CompositePrimaryKey("change", "target", "number", "part")
    change = models.ForeignKey(Change, models.DO_NOTHING, db_index=False)

    class Meta:
        indexes = [models.Index(fields=["target", "part", "number"], name="trace_by_target")]


class Receipt(models.Model):
    """The answer to a write that had an idempotency key. Key and request are digests."""

    key = models.CharField(max_length=64, primary_key=True)
    request = models.CharField(max_length=64)
    answer = models.JSONField()
    at = models.DateTimeField(default=timezone.now, db_index=True)


class Upload(models.Model):
    """A file on its way in through the import page or the API."""

    key = models.CharField(max_length=16, default=random_key, unique=True)
    file_name = models.CharField(max_length=255)
    actor = models.CharField(max_length=150)
    options = models.JSONField(default=dict)
    preview = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    holds_erased = models.BooleanField(default=False)  # Its files go as soon as its job has ended.
    created_at = models.DateTimeField(default=timezone.now)


class Recipe(models.Model):
    """How the last file with some set of columns was read. The key is a digest of their names."""

    key = models.CharField(max_length=64, primary_key=True)
    choices = models.JSONField()


class Export(models.Model):
    """The record of an export, which outlives its file."""

    key = models.CharField(max_length=16, default=random_key, unique=True)
    at = models.DateTimeField(_("taken"), default=timezone.now)
    actor = models.CharField(_("by"), max_length=150)
    via = models.CharField(_("through"), max_length=10, choices=Via)
    query = models.TextField(_("query"))
    title = models.CharField(_("title"), max_length=255, blank=True)
    format = models.CharField(_("format"), max_length=20)
    columns = models.JSONField(_("columns"), default=list)
    count = models.BigIntegerField(_("users"))
    suppressed = models.BigIntegerField(_("left out"), default=0)
    withdrawn = models.BooleanField(default=False)  # Since a user in its file was erased.
    segment = models.ForeignKey(Segment, models.SET_NULL, null=True, related_name="+")
    since = models.CharField(max_length=10, blank=True)
    rows_per_file = models.BigIntegerField(null=True)
    form = models.JSONField(default=dict)  # The fields of the page that took it.
    retake_url = models.TextField(blank=True)  # Where it is not of an audience.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
