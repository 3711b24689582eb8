"""Files on their way in."""

from django.db import models
from django.utils import timezone

from config.jobs.models import Job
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
    created_at = models.DateTimeField(default=timezone.now)
