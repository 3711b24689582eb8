"""Connections, sources, deliveries and their runs as a kind of stored data."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db.models import Model, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from connections.models import Connection, Delivery, Run, Source, TakenFile
from core.stored_data import StoredData
from tags.models import Channel, Segment, Target
from tags.query import program
from tags.store import chunks, compaction, system_bitmaps
from tags.store.lock import writing

KEEP_RUNS, LEAST_RUNS = timedelta(days=90), 20


class Runs(StoredData):
    backed_up = (Run, TakenFile, Delivery, Source, Connection)

    def in_use(self) -> bool:
        return Connection.objects.exists()

    def restored(self) -> None:
        """A backup does not know who was sent after it, and its original may still be running."""
        Delivery.objects.exclude(schedule="").update(paused=True, next_at=None)
        error = _("It was under way when the backup was made.")
        Run.objects.filter(state__in=Run.ACTIVE).update(state=Run.State.FAILED, error=error)
        Run.objects.update(retry_at=None, alert_at=None, again=False)

    def expire(self) -> None:
        old = Q(created_at__lt=timezone.now() - KEEP_RUNS, owes=False) & ~Q(state__in=Run.ACTIVE)
        tasks: list[Source | Delivery] = [*Source.objects.all(), *Delivery.objects.all()]
        for task in tasks:
            for oldest_kept in task.runs.values_list("pk", flat=True)[LEAST_RUNS - 1 : LEAST_RUNS]:
                task.runs.filter(old, pk__lt=oldest_kept).delete()
        with writing():  # A block list goes with its tag.
            kept = set(Delivery.objects.values_list("pk", flat=True))
            for target in system_bitmaps.OF_DELIVERIES:
                for part in chunks.parts_of(target) - kept:
                    system_bitmaps.drop(program.Source(target, part))

    def empty(self) -> None:
        for model in (Run, TakenFile, Delivery):
            model.objects.all().delete()
        Source.objects.update(position=None)

    def refuse_deletion(self, thing: Model) -> None:
        # Late, since every command's start would pay for them.
        from connections.saved import refuse_if_used
        from tags.exports import columns

        deliveries = list(Delivery.objects.all())
        if isinstance(thing, Target):
            field = columns.field_of(thing)
            fields = {field, columns.field_of(columns.Hashed(thing))}
            users = [
                each
                for each in deliveries
                if each.tag_id == thing.pk or any(c[2] in fields for c in each.columns)
            ]
        else:
            own = {Segment: "segment_id", Channel: "channel_id"}[type(thing)]
            users = [each for each in deliveries if getattr(each, own) == thing.pk]
        refuse_if_used(thing, users)

    def values_to_send(self, property: str) -> Iterable[str]:
        from connections.deliveries import saved  # Likewise.

        return saved.values_of(property)

    def after_erasure(self, ids: Sequence[str]) -> None:
        """What the importer said of a row may quote any of its cells."""
        quoting = Run.objects.exclude(source=None).filter(~Q(notes=[]) | Q(state=Run.State.FAILED))
        error = _("It failed. The reason was removed when users were erased.")
        with writing():
            failed = quoting.filter(state=Run.State.FAILED).exclude(error=error).update(error=error)
            if quoting.exclude(notes=[]).update(notes=[]) or failed:
                compaction.note()
