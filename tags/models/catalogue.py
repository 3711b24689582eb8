"""Tags, attributes, events and snapshots."""

from datetime import date
from typing import Any, ClassVar

from django.db import models
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tags.attribute_types import TYPES, AttributeType
from tags.attribute_types.base import Parts
from tags.models.recorded import Recorded
from tags.query.names import GIFT

SENT, HELD_OUT = "bitsift_sent", "bitsift_held_out"  # Only deliveries write them.
OWN_EVENTS = SENT, HELD_OUT, GIFT
UNUSED_OWN = models.Q(kind="event", key__in=OWN_EVENTS, arrived_at=None)

renaming = Signal()  # A `target` is about to get another `name`, in this transaction.


class Kind(models.TextChoices):
    TAG = "tag", _("tag")
    ATTRIBUTE = "attribute", _("attribute")
    EVENT = "event", _("event")
    SNAPSHOT = "snapshot", _("snapshot")


class Target(models.Model):
    """Something users can have. Its bitmaps are its parts."""

    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=255)
    # Null once deleted: that frees the name, and keeps the row for the change record.
    key = models.TextField(null=True)  # noqa: DJ001
    # An attribute's type. It has no `choices`, so that a new type needs no migration.
    holds = models.CharField(max_length=10, blank=True)
    group = models.CharField(max_length=255, blank=True)
    description = models.TextField(blank=True)
    suppress = models.BooleanField(default=False)  # Its users are left out of every export.
    public = models.BooleanField(db_default=False, default=False)  # See `is_private`.
    # It is as private as text, whatever its type: a choice of addresses, say.
    personal = models.BooleanField(db_default=False, default=False)
    size = models.BigIntegerField(default=0)  # Of part 0, kept by every write.
    created_at = models.DateTimeField(default=timezone.now)
    created_in = models.BigIntegerField(null=True)  # The change whose undo may remove it.
    deleted_at = models.DateTimeField(null=True)
    converted = models.BooleanField(default=False)  # A target of another kind took its place.
    arrived_at = models.DateTimeField(null=True)  # When an event was last written.
    key_space = models.BigIntegerField(null=True)  # Of an event. See `tags.store.occurrence_keys`.
    detail_days = models.IntegerField(null=True)  # For how long it keeps occurrences, if not ever.
    expired_day = models.IntegerField(null=True)  # The last day whose occurrences have expired.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="target_name")]
        indexes = [
            models.Index(fields=["key"], condition=models.Q(suppress=True), name="suppressing")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse(self.kind, args=[self.pk])

    @property
    def type(self) -> AttributeType[Any]:
        """Of an attribute."""
        return TYPES[self.holds]

    @property
    def is_own(self) -> bool:
        return self.kind == Kind.EVENT and self.key in OWN_EVENTS

    @property
    def expired_until(self) -> date | None:
        return date.fromordinal(self.expired_day) if self.expired_day else None

    @property
    def may_be_private(self) -> bool:
        return self.personal or (bool(self.holds) and self.type.keeps_text)

    @property
    def is_private(self) -> bool:
        """Whether its values are kept from viewers and applications."""
        return self.may_be_private and not self.public

    @property
    def type_name(self) -> str:
        """As `convert` and `--column` take it: "tag", or the name of an attribute's type."""
        return self.holds or self.kind

    def value_names(self) -> dict[int, str]:
        """The values that an attribute lists, by part."""
        return dict(self.choices.values_list("pk", "name"))

    def value_in(self, parts: Parts) -> str:
        """One user's value of an attribute, given `chunks.parts_holding` them."""
        names = dict(self.choices.filter(pk__in=parts).values_list("pk", "name"))
        return self.type.value_in(parts, names)


def private(path: str = "") -> models.Q:
    """`Target.is_private` as a filter, of targets or of what reaches them by `attribute__`."""
    texts = [name for name, kind in TYPES.items() if kind.keeps_text]
    may_be = models.Q((f"{path}personal", True)) | models.Q((f"{path}holds__in", texts))
    return may_be & models.Q((f"{path}public", False))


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

    @classmethod
    def listed(cls) -> models.QuerySet["Event"]:
        """Those that a page offers: Bitsift's own only once it has written them."""
        return cls.objects.exclude(UNUSED_OWN)


class Channel(models.Model):
    """A way to reach users, such as e-mail. A suppressing tag that has some binds only those."""

    name = models.CharField(max_length=255)
    key = models.TextField(unique=True)
    cap = models.IntegerField(null=True)  # So many messages to a user,
    days = models.IntegerField(default=1)  # in so many days, today included.
    tags = models.ManyToManyField(Target, related_name="channels")

    class Meta:
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name


class Snapshot(Target):
    objects: ClassVar[models.Manager["Snapshot"]] = Living(Kind.SNAPSHOT)

    class Meta:
        proxy = True


class Draw(Recorded):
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
