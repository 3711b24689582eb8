"""The record of what went out."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.roles import Via
from jobs.models import Job
from tags.models.installation import random_key
from tags.models.recorded import Recorded
from tags.models.segments import Segment


class Export(Recorded):
    """The record of an export, which outlives its file."""

    HASHED = "sha256:"  # In `form`, before the key of an attribute whose values are hashed.

    class State(models.TextChoices):
        WRITING = "writing", _("Being written")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")

    key = models.CharField(max_length=16, default=random_key, unique=True)
    at = models.DateTimeField(_("taken"), default=timezone.now)
    actor = models.CharField(_("by"), max_length=150)
    via = models.CharField(_("through"), max_length=10, choices=Via)
    query = models.TextField(_("query"))
    title = models.CharField(_("title"), max_length=255, blank=True)
    format = models.CharField(_("format"), max_length=20)
    columns = models.JSONField(_("columns"), default=list)
    text_columns = models.JSONField(default=list)  # Those with text or a hash, as named then.
    count = models.BigIntegerField(_("users"))
    suppressed = models.BigIntegerField(_("left out"), default=0)
    withdrawn = models.BooleanField(default=False)  # Since a user in its file was erased.
    segment = models.ForeignKey(Segment, models.SET_NULL, null=True, related_name="+")
    since = models.CharField(max_length=10, blank=True)
    channel = models.TextField(blank=True, db_default="", default="")  # Its key.
    rows_per_file = models.BigIntegerField(null=True)
    form = models.JSONField(default=dict)  # Its columns, as the dialog's fields, to take it again.
    retake_url = models.TextField(blank=True)  # Where it is not of an audience. Without the query.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    state = models.CharField(
        _("state"), max_length=10, choices=State, default=State.DONE, db_index=True
    )
    error = models.TextField(blank=True)
    marks = models.BooleanField(default=False)  # It moves its segment's starting point.
    listed = models.BooleanField(default=False)  # `system_bitmaps.EXPORTED` has its users.
    # The export of entrants or leavers whose users this one repeats.
    again = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    dialog = models.CharField(max_length=16, blank=True, db_index=True)  # Tells a repeated request.

    class Meta:
        verbose_name, verbose_name_plural = _("export"), _("exports")
