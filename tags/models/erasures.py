"""Erasures that have been asked for and have not finished."""

from django.db import models
from django.utils import timezone

BEING_ERASED = -20  # The system bitmap of the users they have yet to reach. No export has those.


class Erasure(models.Model):
    """All that another process needs to finish it. The row goes when nothing is left to do."""

    change = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField(default=timezone.now)
    actor = models.JSONField()
    users = models.BigIntegerField()
    positions = models.JSONField(null=True)  # By ID. Null once the database is rid of them.
    hash_tags = models.JSONField(default=list)  # Of the keys that Redis has yet to drop.
