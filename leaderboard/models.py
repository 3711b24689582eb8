"""Rooms, their gifts and standings, and the boards across them.

A user's ID is in each `user_id` and `subject`, and ends a score's `key` and a band's `low`.
"""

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


class LivingRooms(models.Manager["Room"]):
    def get_queryset(self) -> models.QuerySet["Room"]:
        return super().get_queryset().filter(deleted_at=None)


class Room(models.Model):
    key = models.CharField(max_length=255)
    host = models.CharField(max_length=255, blank=True, default="", db_index=True)
    former_hosts = models.JSONField(default=list)  # No batch brings one back: it may be a retry.
    deleted_at = models.DateTimeField(null=True)  # It is kept for as long as that can be undone.
    posted = models.BooleanField(default=True)  # False while an upgrade has yet to post its gifts.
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

    objects = LivingRooms()
    with_deleted = models.Manager["Room"]()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["key"], condition=models.Q(deleted_at=None), name="room_key"
            )
        ]

    def __str__(self) -> str:
        return self.key

    def get_absolute_url(self) -> str:
        return reverse("room", args=[self.pk])

    @property
    def hash_tag(self) -> str:
        return f"room:{self.pk}"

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


class Posting(models.Model):
    """A gift begins to count or, with a negative amount, ceases to. 0 only renames its giver.

    Only an erasure changes one.
    """

    VOLUME = 2**16  # Postings. An index of users alone would cost each gift a page of writing.

    volume = models.IntegerField()
    user_id = models.CharField(max_length=255)
    position = models.BigIntegerField()
    name = models.CharField(max_length=100, blank=True)
    host = models.CharField(max_length=255, blank=True)
    at = models.BigIntegerField()  # The gift's.
    amount = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["volume", "user_id"], name="posting_by_user"),
            models.Index(fields=["at"], name="posting_by_time"),
            models.Index(fields=["host", "id", "at"], name="posting_by_host"),
        ]


class Finalisation(models.Model):
    """Every board of this period counts only the postings up to `last_posting`."""

    period = models.CharField(max_length=5)
    first_day = models.DateField()
    last_posting = models.BigIntegerField()
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=255)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["period", "first_day"], name="finalisation_period")
        ]


class Screen(models.Model):
    """The big-screen link of a board across rooms."""

    secret = models.CharField(max_length=64, db_index=True)
    ranks = models.CharField(max_length=6)
    host = models.CharField(max_length=255, blank=True)
    period = models.CharField(max_length=5)
    first_day = models.DateField(null=True)  # Without one it shows the current period.


class Tally(models.Model):
    """One board's postings, added up as far as `last_posting`. It can always be made again."""

    ranks = models.CharField(max_length=6)
    host = models.CharField(max_length=255, blank=True)
    period = models.CharField(max_length=5)
    first_day = models.DateField()  # The earliest that there is, for all time.
    zone = models.CharField(max_length=64)
    began_after = models.BigIntegerField()  # No posting up to this one is the board's.
    last_posting = models.BigIntegerField()
    size = models.BigIntegerField(default=0)
    total_digits = models.TextField(default="0")
    checksum = models.BigIntegerField(default=0)
    wanted_in_redis = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["ranks", "host", "period", "first_day", "zone"], name="tally_board"
            )
        ]

    @property
    def hash_tag(self) -> str:
        return f"tally:{self.pk}"

    @property
    def total(self) -> int:
        return int(self.total_digits)


class Score(models.Model):
    """What one giver or host has in a tally. See `leaderboard.across.scores`."""

    tally = models.ForeignKey(Tally, models.DO_NOTHING, db_index=False, db_constraint=False)
    subject = models.CharField(max_length=255)
    key = models.BinaryField()  # Ascending keys are board order.
    position = models.BigIntegerField()
    posting = models.BigIntegerField()  # One of theirs. Pages name them by it.
    name = models.CharField(max_length=100, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tally", "subject"], name="score_subject")]
        indexes = [models.Index(fields=["tally", "key", "position"], name="score_order")]


class Band(models.Model):
    """How many of a tally's scores lie from the key `low` up to the next band's."""

    tally = models.ForeignKey(Tally, models.DO_NOTHING, db_index=False, db_constraint=False)
    low = models.BinaryField()
    size = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tally", "low"], name="band_low")]
