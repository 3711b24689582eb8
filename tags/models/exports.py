"""The record of what went out."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from config.accounts.roles import Via
from config.jobs.models import Job
from tags.models.installation import random_key
from tags.models.segments import Segment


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
