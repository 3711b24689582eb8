"""Doing what a recorded erasure asks. Any process can take it up where another was killed."""

import logging
from collections import defaultdict
from contextlib import suppress

from django.conf import settings
from django.db import OperationalError
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.roles import Actor
from config.database import batches, execute_in
from config.jobs import locks
from tags import targets
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.erasure import erased, residue, stored_files, stored_queries
from tags.erasure.mentions import Mentions
from tags.erasure.scrubbing import Scrubber
from tags.erasure.stored_queries import UNNAMED
from tags.models import FIRST_DICTIONARY_POSITION, Change, Upload
from tags.models.erasures import BEING_ERASED, Erasure
from tags.query.program import Source
from tags.store import chunks, fence, shelves
from tags.store.lock import writing
from tags.store.spellings import match_key
from tags.store.writer import Writer

logger = logging.getLogger(__name__)


def finish(change: int) -> None:
    """As far as it can be now: Redis may be down, or an import may still need its file."""
    with locks.held(_lock_name(change)):
        if (erasure := _row(change).first()) is None:
            return
        if erasure.positions is not None:
            stored_files.finish()
            _erase_from_database(erasure)
            tidy()
            with writing():
                if _row(change).filter(positions__isnull=False).update(positions=None):
                    audit.record(Actor(**erasure.actor), "erased", users=erasure.users)
                    residue.note()
        elif _has_files(erasure):
            tidy()
        with suppress(OperationalError):  # The worker tries again.
            residue.clear()
        if _clear_redis(change) and not _has_files(erasure):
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
        return _("Redis keeps a copy of its users until it answers again.")

    return [(each, left(each)) for each in Erasure.objects.defer("positions").order_by("pk")]


def tidy() -> None:
    """Remove what erased users left behind. The worker calls it too, after each job."""
    stored_files.finish()
    if not fence.is_up():
        return
    # A value that only they had, such as an address, is theirs.
    with writing():
        if targets.unused_choices().delete()[0]:
            residue.note()


def _erase_from_database(erasure: Erasure) -> None:
    by_chunk: dict[int, dict[str, int]] = defaultdict(dict)
    for text, position in erasure.positions.items():
        by_chunk[position >> SHIFT][text] = position
    stored_queries.forget(erasure.positions)
    for number, positions in by_chunk.items():
        _erase_chunk(erasure.change, number, positions)
    mentions = Mentions(list(erasure.positions))
    _unname(mentions)
    stored_files.forget_quoted(mentions)


def _erase_chunk(change: int, number: int, positions: dict[str, int]) -> None:
    """Scrubbing takes users out of `BEING_ERASED` too, so none is done twice."""
    users = Bitmap.of(list(positions.values()))
    scrubber = Scrubber(number, users.chunk(number))
    scrubber.look_ahead()
    with writing():
        if not (left := users & chunks.bitmap(Source(BEING_ERASED), [number])):
            return
        if len(left) < len(users):  # Another erasure has reached the others.
            kept = set(left.positions().tolist())
            positions = {text: at for text, at in positions.items() if at in kept}
            users, scrubber = left, Scrubber(number, left.chunk(number))
        texts = {text: at for text, at in positions.items() if at >= FIRST_DICTIONARY_POSITION}
        # Writes are fenced off by when they began, which may be after the erasure was asked for.
        Change.objects.filter(pk=change).update(at=timezone.now())
        Writer().write(fence.raising(change, users, texts))
        sources = scrubber.scrub()
        execute_in("DELETE FROM tags_identifier WHERE position IN ({})", texts.values())
        hash_tags = _hash_tags(change)
        erased.send(None, ids=list(positions), hash_tags=hash_tags)
        _row(change).update(hash_tags=sorted(hash_tags))
        residue.note()
        exports = [source.part for source in sources if source.target == shelves.EXPORTED]
        execute_in("UPDATE tags_export SET withdrawn = %s WHERE id IN ({})", exports, True)


def _unname(mentions: Mentions) -> None:
    naming = Change.objects.filter(Q(action="user_edited") | Q(details__has_key="user"))
    named = [
        (pk, key)
        for pk, details in stored_queries.in_pages(naming, "details")
        if match_key(details[key := "user" if "user" in details else "name"]) in mentions.keys
    ]
    for batch in batches(named, 5000):
        with writing():
            for pk, key in batch:
                for change in Change.objects.filter(pk=pk):
                    change.details[key] = UNNAMED
                    change.save(update_fields=["details"])
            residue.note()


def _clear_redis(change: int) -> bool:
    if settings.REDIS_URL and (hash_tags := _hash_tags(change)):
        from tags.erasure import redis_copies  # Late, because redis-py is slow to import.

        if not redis_copies.drop(hash_tags):
            return False
        _row(change).update(hash_tags=[])
    return True


def _has_files(erasure: Erasure) -> bool:
    return Upload.objects.filter(holds_erased=True, created_at__lte=erasure.at).exists()


def _hash_tags(change: int) -> set[str]:
    return set(_row(change).values_list("hash_tags", flat=True).first() or ())


def _row(change: int) -> QuerySet[Erasure]:
    return Erasure.objects.filter(pk=change)


def _lock_name(change: int) -> str:
    return f"erasure-{change}"
