"""What Segment's tracking protocol keeps beside occurrences, tags and attributes."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from accounts.models import Token


class Identified(models.Model):
    """When each trait of one user was last sent. See `tags.tracking.ordering`."""

    position = models.BigIntegerField(primary_key=True)
    times = models.BinaryField()
    messages = models.BinaryField()


class MessageCounts(models.Manager["MessageCount"]):
    def recent(self) -> models.QuerySet["MessageCount"]:
        return self.filter(day__gt=timezone.localdate() - timedelta(MessageCount.DAYS))

    def skipped(self) -> int:
        return self.recent().filter(skipped=True).aggregate(n=models.Sum("count", default=0))["n"]

    def lost_opt_outs(self) -> bool:
        return self.recent().filter(fate__endswith="_opt_out").exists()


class MessageCount(models.Model):
    """How many of a token's messages met one fate on one day. It holds nothing of any user."""

    DAYS = 30  # So many are kept.

    token = models.ForeignKey(Token, models.CASCADE, related_name="message_counts", db_index=False)
    day = models.DateField()
    fate = models.CharField(max_length=30)
    subject = models.TextField()  # A name from the catalogue, or nothing.
    skipped = models.BooleanField()  # The whole message.
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    objects = MessageCounts()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["token", "day", "fate", "subject"], name="message_count_once"
            )
        ]
