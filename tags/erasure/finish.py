"""Doing what a recorded erasure asks. Any process can take it up where another was killed."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from django.conf import settings
from django.db import OperationalError
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor
from core import stored_data
from core.database import batches, execute, execute_in, reading
from core.stored_data import Erased, StoredData
from jobs import locks
from tags.bitmaps import valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.bitmaps.codecs import TAIL_CODEC
from tags.bitmaps.rows import RowBlock
from tags.erasure import stored_queries
from tags.models import BEING_ERASED, FIRST_DICTIONARY_POSITION, Blob, Change, Erasure, Pin, Upload
from tags.query.program import Source
from tags.store import blobs, chunks, compaction, folding, occurrence_keys, tombstones
from tags.store.lock import assert_writing, writing
from tags.store.writer import Writer, update_sizes

logger = logging.getLogger(__name__)
USERS_PER_TRANSACTION = 20_000


class Erasures(StoredData):
    """Those that have not finished."""

    backed_up = (Erasure,)

    def before_erasure(self, positions: Mapping[str, int]) -> None:
        stored_queries.forget(positions)

    def expire(self) -> None:
        stored_data.clean_up()
        compaction.clear()


def finish(change: int) -> None:
    """As far as it can be now: Redis may be down, or an import or export still under way."""
    with locks.held(_lock_name(change)):
        if (erasure := _row(change).first()) is None:
            return
        if erasure.positions is not None:
            stored_data.clean_up()
            _erase_from_database(erasure)
            stored_data.clean_up()
            with writing():
                if _row(change).filter(positions__isnull=False).update(positions=None):
                    audit.record(Actor(**erasure.actor), "erased", users=erasure.users)
                    compaction.note()
        elif _has_files(erasure):
            stored_data.clean_up()
        finished = _clear_redis(change) and not (_has_files(erasure) or _is_pinned(change))
        if finished and erasure.positions is None:  # What it waited for has left its bytes behind.
            compaction.note()
        with suppress(OperationalError):  # The worker tries again.
            compaction.clear()
        if finished:
            with writing():
                _row(change).only("pk").delete()
                Change.objects.filter(pk=change).update(details={})


def resume() -> None:
    """Go on with the erasures that no living process is working on."""
    for change in list(Erasure.objects.order_by("pk").values_list("pk", flat=True)):
        try:
            if not locks.is_held(_lock_name(change)):
                finish(change)
        except Exception:  # Which must not stop a backup, say.
            logger.exception("Erasure %s failed, and will be tried again", change)


def unfinished() -> list[tuple[Erasure, str]]:
    """Each with a sentence on what is left."""
    in_database = set(Erasure.objects.filter(positions__isnull=False).values_list("pk", flat=True))

    def left(erasure: Erasure) -> str:
        if erasure.pk in in_database:
            return _("Its users are still being erased, and are in no export meanwhile.")
        if _has_files(erasure):
            return _("A file that holds its users goes when its import ends.")
        if _is_pinned(erasure.pk):
            return _("An export or import that began before it keeps their texts until it ends.")
        return _("Redis keeps a copy of its users until it answers again.")

    return [(each, left(each)) for each in Erasure.objects.defer("positions").order_by("pk")]


def _erase_from_database(erasure: Erasure) -> None:
    by_chunk: dict[int, dict[str, int]] = defaultdict(dict)
    for text, position in erasure.positions.items():
        by_chunk[position >> SHIFT][text] = position
    for kind in stored_data.kinds():
        kind.before_erasure(erasure.positions)
    for number, positions in by_chunk.items():
        for some in batches(positions.items(), USERS_PER_TRANSACTION):
            _erase_chunk(erasure.change, number, dict(some))
    occurrence_keys.forget(erasure.positions.values())
    for kind in stored_data.kinds():
        kind.after_erasure(list(erasure.positions))


def _erase_chunk(change: int, number: int, positions: dict[str, int]) -> None:
    """Scrubbing takes users out of `BEING_ERASED` too, so none is done twice."""
    users = Bitmap.of(list(positions.values()))
    scrubber = Scrubber(number, users.chunk(number))
    folding.fold()
    scrubber.look_ahead()
    with writing():
        folding.fold()
        if not (left := users & chunks.bitmap(Source(BEING_ERASED), [number])):
            return
        if len(left) < len(users):  # Another erasure has reached the others.
            kept = set(left.positions().tolist())
            positions = {text: at for text, at in positions.items() if at in kept}
            users, scrubber = left, Scrubber(number, left.chunk(number))
        texts = {text: at for text, at in positions.items() if at >= FIRST_DICTIONARY_POSITION}
        # Writes leave them out by when they began, which may be after the erasure was asked for.
        Change.objects.filter(pk=change).update(at=timezone.now())
        Writer().write(tombstones.bury(change, users, texts))
        sources = scrubber.scrub()
        execute_in("DELETE FROM tags_identifier WHERE position IN ({})", texts.values())
        erased = Erased(list(positions), sources, _hash_tags(change))
        for kind in stored_data.kinds():
            kind.erase(erased)
        _row(change).update(hash_tags=sorted(erased.hash_tags))
        compaction.note()


def _clear_redis(change: int) -> bool:
    if settings.REDIS_URL and (hash_tags := _hash_tags(change)):
        # Late, because redis-py is slow to import.
        from tags.engines.redis_connection import connection_to

        if not connection_to(settings.REDIS_URL).drop(hash_tags):
            return False
        _row(change).update(hash_tags=[])
    return True


def _has_files(erasure: Erasure) -> bool:
    return Upload.objects.filter(holds_erased=True, created_at__lte=erasure.at).exists()


def _is_pinned(change: int) -> bool:
    """A pin is not scrubbed, since that would break an export that has none of the users."""
    scrubbed = Change.objects.filter(pk=change).values("at")
    holding_values = [valued.TextBlock.codec, RowBlock.codec, TAIL_CODEC]
    texts = Blob.objects.filter(digest=OuterRef("digest"), codec__in=holding_values)
    return Pin.objects.filter(Exists(texts), hold__created_at__lte=Subquery(scrubbed)).exists()


def _hash_tags(change: int) -> set[str]:
    return set(_row(change).values_list("hash_tags", flat=True).first() or ())


def _row(change: int) -> QuerySet[Erasure]:
    return Erasure.objects.filter(pk=change)


def _lock_name(change: int) -> str:
    return f"erasure-{change}"


_BLOBS_AT_ONCE = 200


class Scrubber:
    """Takes some users of one chunk out of every bitmap and every change record."""

    def __init__(self, number: int, users: Bits) -> None:
        self._number, self._users = number, users
        self._holds: dict[bytes, bool] = {}

    def look_ahead(self) -> None:
        """Do most of the reading before the lock is taken."""
        with reading():
            self._holding("tags_chunk")
            self._holding("tags_trace")

    def scrub(self) -> set[Source]:
        """Returns the bitmaps whose bytes held one of the users."""
        assert_writing()
        stored, traced = self._holding("tags_chunk"), self._holding("tags_trace")
        for batch in batches(stored.keys() | traced.keys(), _BLOBS_AT_ONCE):
            outbox = blobs.Outbox()
            for digest, left in outbox.add_without(batch, self._users).items():
                unless_empty = left if left.size else None
                if digest in stored:
                    self._replace(digest, unless_empty)
                if digest in traced and not self._is_everyone(digest, left):
                    self._retrace(digest, left, "part < 0")
                if digest in traced:
                    self._retrace(digest, unless_empty, "part >= 0")
            blobs.sweep([*batch, *(ref.digest for ref in outbox.flush())])
        sources = {source for each in stored.values() for source in each}
        update_sizes({source.target for source in sources})
        return sources | {source for each in traced.values() for source in each}

    def _is_everyone(self, digest: bytes, left: blobs.Ref) -> bool:
        """A change that wrote everyone says nothing of anyone."""
        return left.size == SPAN - len(self._users) and len(blobs.by_digest([digest])[0]) == SPAN

    def _holding(self, table: str) -> dict[bytes, list[Source]]:
        sql = (
            f"SELECT DISTINCT digest, target, part FROM {table} WHERE number = %s AND target <> %s"
        )
        found, blocks = defaultdict(list), set(valued.blocks_of(self._users))
        for digest, target, part in execute(sql, [self._number, tombstones.ERASED.target]):
            if part in blocks or part not in valued.BLOCKS:
                found[digest].append(Source(target, part))
        for batch in batches(found.keys() - self._holds.keys(), _BLOBS_AT_ONCE):
            found_in = blobs.mentioning(batch, self._users)
            self._holds |= {digest: digest in found_in for digest in batch}
        return {digest: sources for digest, sources in found.items() if self._holds[digest]}

    def _replace(self, old: bytes, new: blobs.Ref | None) -> None:
        update = "UPDATE tags_chunk SET digest = %s, size = %s, span = %s"
        action = update if new else "DELETE FROM tags_chunk"
        execute(
            f"{action} WHERE digest = %s AND number = %s AND target <> %s",
            [*(new or ()), old, self._number, tombstones.ERASED.target],
        )

    def _retrace(self, old: bytes, new: blobs.Ref | None, parts: str) -> None:
        action = "UPDATE tags_trace SET digest = %s" if new else "DELETE FROM tags_trace"
        execute(
            f"{action} WHERE digest = %s AND number = %s AND {parts}",
            [*([new.digest] if new else []), old, self._number],
        )
