"""What an event's occurrences need beside their rows."""

from typing import Any

from django.db import models

from tags.attribute_types import TYPES, AttributeType
from tags.models.catalogue import Target


class Property(models.Model):
    """A number or a text that an event's occurrences may have. Its `key` names its column."""

    event = models.ForeignKey(Target, models.CASCADE, related_name="properties", db_index=False)
    name = models.CharField(max_length=255)
    key = models.TextField()
    holds = models.CharField(max_length=10)  # "number" or "text".
    personal = models.BooleanField(default=False)  # It looks like a contact field.
    public = models.BooleanField(default=False)
    # Its row stays, so that the next log or request does not bring it back.
    deleted = models.BooleanField(default=False)
    created_in = models.BigIntegerField(null=True)  # The change whose undo may remove it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event", "key"], name="property_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def full_name(self) -> str:
        return f"{self.event.name}.{self.name}"

    @property
    def type(self) -> AttributeType[Any]:
        return TYPES[self.holds]

    @property
    def is_private(self) -> bool:
        """Whether its values are kept from viewers and applications."""
        return self.personal and not self.public


class KeyPlace(models.Model):
    """A user and a day that a key has been written for. See `tags.store.occurrence_keys`."""

    pk = models.CompositePrimaryKey("space", "hash", "place")
    space = models.BigIntegerField()
    hash = models.BigIntegerField()
    place = models.BigIntegerField()
