"""Saved queries and their past."""

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tags.models.catalogue import Target
from tags.models.recorded import Recorded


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
    owner = models.CharField(
        _("owner"), max_length=150, db_default="", default=""
    )  # An account or a token.
    locked = models.BooleanField(_("locked"), db_default=False, default=False)
    archived = models.BooleanField(_("archived"), db_default=False, default=False)
    exported_at = models.DateTimeField(null=True)
    deleted_at = models.DateTimeField(null=True)

    objects = LivingSegments()
    with_deleted = models.Manager["Segment"]()

    class Meta:
        verbose_name, verbose_name_plural = _("segment"), _("segments")
        ordering = ["key"]
        constraints = [models.UniqueConstraint(fields=["key"], name="segment_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("segment", args=[self.pk])

    @classmethod
    def current(cls) -> models.QuerySet["Segment"]:
        """Those that lists and menus offer."""
        return cls.objects.filter(archived=False)

    @property
    def edition(self) -> str:
        """What the builder carries while it edits this segment, to notice another's save."""
        return f"{self.pk}.{self.revision}"

    def dependants(self) -> list["Segment"]:
        """The segments that use this one, directly or through others."""
        found: list[Segment] = []
        level = [self]
        while level := list(Segment.objects.filter(uses__in=level).distinct()):
            level = [other for other in level if other not in found]
            found += level
        return found

    def with_those_used(self) -> set["Segment"]:
        found = level = {self}
        while level := set(Segment.objects.filter(segments__in=level)) - found:
            found = found | level
        return found


class Definition(Recorded):
    """A segment's query as it was saved each time."""

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="definitions")
    query = models.TextField()
    saved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-pk"]


class SegmentColumn(models.Model):
    """A column that a segment's table shows, and its export offers."""

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="columns")
    field = models.TextField()  # As `tags.exports.columns.field_of` writes it.

    class Meta:
        ordering = ["pk"]


class SegmentSize(models.Model):
    segment = models.ForeignKey(Segment, models.CASCADE, related_name="sizes", db_index=False)
    day = models.DateField()
    size = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["segment", "day"], name="segment_day")]
