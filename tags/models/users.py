"""Users' IDs, and what is kept of erased ones."""

from django.db import models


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


class UserTotal(models.Model):
    """How many users there were on a day."""

    day = models.DateField(primary_key=True)
    size = models.BigIntegerField()
