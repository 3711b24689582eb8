"""Erasing users from everything. docs/operations.md says what that covers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.roles import Actor, Right
from config.database import batches, execute_in, reading
from config.errors import Refusal, TooLarge
from tags import suppression, targets
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.erasure import erased, residue, stored_files
from tags.erasure.mentions import Mentions
from tags.erasure.scrubbing import Scrubber
from tags.models import FIRST_DICTIONARY_POSITION, Change
from tags.query.program import ALL_USERS
from tags.store import changes, chunks, fence, ids, shelves
from tags.store.lock import writing
from tags.store.writer import Writer

MAX_IDS = 1_000_000
UNNAMED = "…"  # Stands in the history where it named an erased user.


class Erasure(NamedTuple):
    users: int  # The other IDs were no users', or retired ones'. They are erased all the same.
    unknown: int
    suppressed: int
    change: int | None = None


def preview(user_ids: Sequence[str]) -> Erasure:
    """The IDs are clean."""
    check_size(len(user_ids))
    with reading():
        found = ids.found(user_ids)
        users = len(found & chunks.bitmap(ALL_USERS, found.chunks))
        suppressed = len(found & suppression.everyone(found.chunks))
    return Erasure(users, len(set(user_ids)) - users, suppressed)


def check_size(count: int) -> None:
    if not count:
        raise Refusal(_("Name at least one ID."))
    if count > MAX_IDS:
        raise TooLarge(_("An erasure may have %s IDs. Do it in parts.") % f"{MAX_IDS:,}")


def erase(actor: Actor, user_ids: Sequence[str]) -> Erasure:
    """One transaction for each chunk of users. If it is cut short, it is safe to repeat."""
    actor.require(Right.ADMIN)
    erasure, distinct = preview(user_ids), list(set(user_ids))
    by_chunk: dict[int, dict[str, int]] = defaultdict(dict)
    # An unknown ID gets a position too, since a running import may be about to bring it.
    for text, position in zip(distinct, ids.assign(distinct).tolist(), strict=True):
        by_chunk[position >> SHIFT][text] = position
    with writing():
        change = changes.record(actor, "erased", erasure.users).pk
        audit.record(actor, "erased", users=erasure.users)
    for number, positions in by_chunk.items():
        _erase_chunk(change, number, positions)
    _unname(distinct)
    stored_files.forget_imported(Mentions(distinct))
    transaction.on_commit(finish)
    transaction.on_commit(partial(_forget_in_redis, set(by_chunk)))
    transaction.on_commit(residue.clear, robust=True)  # If it fails, the worker tries again.
    return erasure._replace(change=change)


def finish() -> None:
    """Remove what erased users left behind. The worker calls it too, after each job."""
    stored_files.finish()
    if not fence.is_up():
        return
    # A value that only they had, such as an address, is theirs.
    with writing():
        if targets.unused_choices().delete()[0]:
            residue.note()


def _erase_chunk(change: int, number: int, positions: dict[str, int]) -> None:
    users = Bitmap.of(list(positions.values()))
    texts = {text: at for text, at in positions.items() if at >= FIRST_DICTIONARY_POSITION}
    scrubber = Scrubber(number, users.chunk(number))
    scrubber.look_ahead()
    with writing():
        Writer().write(fence.raising(change, users, texts))
        sources = scrubber.scrub()
        execute_in("DELETE FROM tags_identifier WHERE position IN ({})", texts.values())
        erased.send(None, ids=list(positions))
        residue.note()
        exports = [source.part for source in sources if source.target == shelves.EXPORTED]
        execute_in("UPDATE tags_export SET withdrawn = %s WHERE id IN ({})", exports, True)


def _unname(user_ids: list[str]) -> None:
    naming = {"name": Change.objects.filter(action="user_edited"), "user": Change.objects.all()}
    for key, entries in naming.items():
        for batch in batches(user_ids, 20_000):
            named = list(
                entries.alias(named=Cast(KT(f"details__{key}"), TextField())).filter(
                    named__in=batch
                )
            )
            with writing():
                for change in Change.objects.in_bulk([each.pk for each in named]).values():
                    change.details[key] = UNNAMED
                    change.save(update_fields=["details"])
                residue.note()


def _forget_in_redis(numbers: set[int]) -> None:
    if settings.REDIS_URL:
        from tags.engines import link, redis  # Late, because redis-py is slow to import.

        redis.forget(link.link_to(settings.REDIS_URL), numbers)
