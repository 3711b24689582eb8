"""Users' IDs, erasures that have not finished, and what is kept of erased users."""

from django.db import models
from django.utils import timezone

from tags.models.catalogue import Target

BEING_ERASED = -20  # The system bitmap of the users they have yet to reach. No export has those.


class Erasure(models.Model):
    """All that another process needs to finish it. The row goes when nothing is left to do."""

    change = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField(default=timezone.now)
    actor = models.JSONField()
    users = models.BigIntegerField()
    positions = models.JSONField(null=True)  # By ID. Null once the database is rid of them.
    hash_tags = models.JSONField(default=list)  # Of the keys that Redis has yet to drop.


class Identifier(models.Model):
    """The dictionary: the position of each ID that is not its own position."""

    position = models.BigIntegerField(primary_key=True)
    text = models.CharField(max_length=255)
    plain = models.TextField(null=True)  # noqa: DJ001 (`match_keys.plain`, where that differs)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["text"], name="identifier_text")]
        indexes = [
            models.Index(
                fields=["plain"], condition=models.Q(plain__isnull=False), name="identifier_plain"
            )
        ]


class IdRange(models.Model):
    """2^20 consecutive integers that a write has named. See `tags.store.id_ranges`."""

    number = models.IntegerField(primary_key=True)
    direct = models.BooleanField()
    listed = models.BigIntegerField(default=0)


class Twin(models.Model):
    """An ID that has the same plain spelling as the others of its family."""

    position = models.BigIntegerField(primary_key=True)
    family = models.BigIntegerField(db_index=True)


class Tombstone(models.Model):
    """An erased ID, by its keyed digest. See `tags.store.tombstones`."""

    digest = models.BinaryField(primary_key=True)
    position = models.BigIntegerField(null=True, db_index=True)  # Null where it is the ID.
    change = models.BigIntegerField()
    returned_in = models.BigIntegerField(null=True, db_index=True)
    tags = models.ManyToManyField(Target, related_name="+")
    # New tags that a file gave it. They count if an admin soon makes them suppressing.
    new_tags = models.ManyToManyField(Target, related_name="+")
    # For an ID with capitals or leading zeros: the digest without them, and `match_keys.shape`.
    folded = models.BinaryField(null=True, db_index=True)
    shape = models.CharField(max_length=255, null=True)  # noqa: DJ001


class TombstoneKey(models.Model):
    key = models.BinaryField()


class UserTotal(models.Model):
    """How many users there were on a day."""

    day = models.DateField(primary_key=True)
    size = models.BigIntegerField()
