"""Rooms, their gifts, and where each viewer stands. A user's ID is in the two `user_id` columns."""

from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from leaderboard.times import NEVER

MAX_CONTRIBUTION = 2**53 - 1  # What JSON readers and Redis scores hold exactly.

# A standing's `state`. Someone who is hidden, or was only seen leaving, is on no board.
UNLISTED, OFFLINE, ONLINE = 0, 1, 2


class CodePointField(models.CharField):
    """Text that sorts by code point, whatever the database's locale. SQLite's always does."""

    def db_parameters(self, connection: Any) -> dict[str, Any]:
        collation = "C" if connection.vendor == "postgresql" else None
        return {**super().db_parameters(connection), "collation": collation}


class Room(models.Model):
    key = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)
    last_event_at = models.DateTimeField(default=timezone.now)  # When it arrived.
    finalised_at = models.DateTimeField(null=True)
    timeout = models.IntegerField(default=0)  # Seconds, or 0 for none.
    cutoff = models.BigIntegerField(default=NEVER)  # Nobody last seen by then is stored as online.
    screen_key = models.CharField(max_length=64, blank=True, db_index=True)
    simulated = models.BooleanField(default=False)
    playing_until = models.BigIntegerField(default=NEVER)

    # Kept by the ledger, in step with the standings.
    revision = models.BigIntegerField(default=0)
    checksum = models.BigIntegerField(default=0)
    online = models.BigIntegerField(default=0)
    viewers = models.BigIntegerField(default=0)
    total_digits = models.TextField(default="0")  # The sum can outgrow 64 bits.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key"], name="room_key")]

    def __str__(self) -> str:
        return self.key

    def get_absolute_url(self) -> str:
        return reverse("room", args=[self.pk])

    @property
    def total(self) -> int:
        return int(self.total_digits)


class Standing(models.Model):
    """All that a room's events say about one viewer. Only the ledger writes it."""

    room = models.ForeignKey(Room, models.DO_NOTHING, db_index=False, db_constraint=False)
    user_id = CodePointField(max_length=255)
    position = models.BigIntegerField()  # In the bitmaps.
    name = models.CharField(max_length=100, blank=True)
    named_at = models.BigIntegerField()
    contribution = models.BigIntegerField()
    entered_at = models.BigIntegerField()
    seen_at = models.BigIntegerField()
    left_at = models.BigIntegerField()
    hidden = models.BooleanField()
    state = models.SmallIntegerField()
    revision = models.BigIntegerField()  # The room's, when this last changed. No two share one.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["room", "user_id"], name="standing_viewer")]
        indexes = [
            # With `state` and `position` at the end, ranks and filters never read the table.
            models.Index(
                fields=["room", "-contribution", "entered_at", "user_id", "state", "position"],
                condition=models.Q(state=ONLINE),
                name="standing_online",
            ),
            models.Index(
                fields=["room", "-contribution", "entered_at", "user_id", "state", "position"],
                condition=models.Q(state__gt=UNLISTED),
                name="standing_all",
            ),
            models.Index(fields=["room", "revision"], name="standing_by_revision"),
            models.Index(fields=["room", "seen_at"], name="standing_by_seen"),
            models.Index(fields=["room"], condition=models.Q(hidden=True), name="standing_hidden"),
        ]


class Gift(models.Model):
    """A gift, or with no user and no amount the refund of one that has yet to arrive."""

    room = models.ForeignKey(Room, models.DO_NOTHING, db_index=False, db_constraint=False)
    key = models.CharField(max_length=255)
    user_id = models.CharField(max_length=255, blank=True)
    amount = models.BigIntegerField()
    at = models.BigIntegerField()
    refunded = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["room", "key"], name="gift_key")]
        indexes = [models.Index(fields=["room", "user_id"], name="gift_by_viewer")]
