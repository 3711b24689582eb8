"""Files on their way in, and what imports remember for the next one."""

from django.db import models
from django.utils import timezone

from jobs.models import Job
from tags.models.catalogue import Target
from tags.models.installation import random_key


class Upload(models.Model):
    """A file on its way in through the import page or the API."""

    key = models.CharField(max_length=16, default=random_key, unique=True)
    file_name = models.CharField(max_length=255)
    actor = models.CharField(max_length=150)
    options = models.JSONField(default=dict)
    preview = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    holds_erased = models.BooleanField(default=False)  # Its files go as soon as its job has ended.
    is_sample = models.BooleanField(db_default=False, default=False)  # Of a source: only previewed.
    created_at = models.DateTimeField(default=timezone.now)


class Recipe(models.Model):
    """How the last file with some set of columns was read. The key is a digest of their names."""

    key = models.CharField(max_length=64, primary_key=True)
    choices = models.JSONField()


class ColumnTag(models.Model):
    """A tag that a column of tag names has given, and so may take away under `--tags replace`."""

    source = models.CharField(max_length=64)  # A digest of the column's name.
    tag = models.ForeignKey(Target, models.CASCADE, related_name="+")
    key = models.TextField()  # What the column last called it. It may have been renamed since.
    created_in = models.BigIntegerField(null=True)  # While only this change has given it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "tag"], name="column_tag")]
