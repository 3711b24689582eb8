"""Chunks, their bytes and the change record."""

from django.db import models
from django.utils import timezone

from accounts.roles import Via


class Blob(models.Model):
    """A chunk's bytes, stored once however many rows refer to them."""

    digest = models.BinaryField(primary_key=True)
    base = models.BinaryField(null=True)  # The blob that this one is a patch or a subset of.
    codec = models.CharField(max_length=10)
    data = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(
                fields=["base"], condition=models.Q(base__isnull=False), name="blob_by_base"
            )
        ]


class Piece(models.Model):
    """Where some bytes belong: chunk `number` of part `part` of a target."""

    target = models.BigIntegerField()
    part = models.BigIntegerField()
    number = models.BigIntegerField()
    digest = models.BinaryField(db_index=True)

    class Meta:
        abstract = True


class SizedPiece(Piece):
    size = models.IntegerField()
    span = models.IntegerField()  # One past the highest offset.

    class Meta:
        abstract = True


class Chunk(SizedPiece):
    """The present state."""

    pk = models.CompositePrimaryKey("target", "part", "number")

    class Meta:
        indexes = [models.Index(fields=["number", "target"], name="chunk_by_number")]


class Hold(models.Model):
    """Keeps its pins' bytes from being swept, until it is released or expires."""

    created_at = models.DateTimeField(default=timezone.now)


class Pin(SizedPiece):
    """A chunk as it was when an export began, or bytes staged for an import."""

    hold = models.ForeignKey(Hold, models.DO_NOTHING, db_index=False)

    class Meta:
        indexes = [models.Index(fields=["hold", "target", "part", "number"], name="pin_by_hold")]


class Change(models.Model):
    """One write. Numbers follow commit order."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150)
    via = models.CharField(max_length=10, choices=Via)
    action = models.CharField(max_length=40)  # A key of some `StoredData.history`.
    details = models.JSONField(default=dict)
    users = models.BigIntegerField(null=True)  # How many it wrote, if it wrote users.

    class Meta:
        indexes = [models.Index(fields=["via", "id"], name="change_by_via")]


class Trace(Piece):
    """The change record: whom a change wrote (part -1), and which of them were in each part.

    Where it left some as they were, part -2 has the others, and the parts tell only of those.
    An event's days are written one by one, so there the written have minus that part as theirs.
    """

    WRITTEN, CHANGED = -1, -2

    pk = models.CompositePrimaryKey("change", "target", "number", "part")
    change = models.ForeignKey(Change, models.DO_NOTHING, db_index=False)

    class Meta:
        indexes = [models.Index(fields=["target", "part", "number"], name="trace_by_target")]


class Receipt(models.Model):
    """The answer to a write that had an idempotency key. Key and request are digests."""

    key = models.CharField(max_length=64, primary_key=True)
    request = models.CharField(max_length=64)
    answer = models.JSONField()
    at = models.DateTimeField(default=timezone.now, db_index=True)
