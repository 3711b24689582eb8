"""The installation's own row."""

import secrets
import zoneinfo

from django.conf import settings
from django.db import models
from django.utils import timezone

FIRST_DICTIONARY_POSITION = 2**32


def random_key() -> str:
    return secrets.token_hex(8)


class Installation(models.Model):
    """The one row that every bitmap writer locks."""

    key = models.CharField(max_length=16, default=random_key)  # Prefixes its Redis keys.
    next_position = models.BigIntegerField(default=FIRST_DICTIONARY_POSITION)
    time_zone = models.CharField(max_length=64, blank=True)  # Blank until confirmed.
    event_zone = models.CharField(max_length=64, blank=True)  # Fixed by the first event.
    has_retired = models.BooleanField(default=False)  # Then stored sizes may count too many.
    demo = models.BooleanField(default=False)
    residue = models.BigIntegerField(default=0)  # Erasing writes since SQLite was last compacted.
    compacted_at = models.DateTimeField(default=timezone.now)
    orphans_marked_at = models.DateTimeField(null=True)

    @classmethod
    def get(cls) -> "Installation":
        return cls.objects.get(pk=1)

    @property
    def zone(self) -> zoneinfo.ZoneInfo:
        return zoneinfo.ZoneInfo(self.chosen_zone or settings.MACHINE_TIME_ZONE)

    @property
    def chosen_zone(self) -> str:
        return self.event_zone or settings.BITSIFT_TIME_ZONE or self.time_zone
