"""Asking for an erasure, and saying first what it would do. docs/operations.md describes it."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import compress
from typing import NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from config.accounts.roles import Actor, Right
from config.database import batches, execute, reading
from config.errors import Refusal, TooLarge
from tags import suppression
from tags.bitmaps.bitmap import Bitmap
from tags.erasure import finishing, searching, stored_files
from tags.erasure.mentions import Mentions
from tags.models import Export, Installation, Upload
from tags.models.erasures import BEING_ERASED, Erasure
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, changes, chunks, ids
from tags.store.lock import writing
from tags.store.merging import Write
from tags.store.spellings import match_key, plain
from tags.store.writer import Writer

MAX_IDS = 1_000_000


class Plan(NamedTuple):
    users: int  # The retired too.
    unknown: int  # IDs that are no user's. Imports leave them out from now on all the same.
    suppressed: int
    ids: list[str]
    uploads: list[Upload]  # These and the exports lose their files.
    exports: list[Export]
    change: int | None = None  # Once it has been asked for.


def preview(user_ids: Sequence[str]) -> Plan:
    """The IDs are clean."""
    check_size(len(user_ids))
    distinct = list(dict.fromkeys(ids.as_stored(user_ids)))
    with reading():
        found = ids.found(distinct)
        users = len(found) - len(_never_users(found))
        suppressed = len(found & suppression.everyone(found.chunks))
        exports = stored_files.exports_with(found)
    mentions = Mentions(distinct)
    uploads = [each for each in Upload.objects.order_by("pk") if searching.may_hold(each, mentions)]
    return Plan(users, len(distinct) - users, suppressed, distinct, uploads, exports)


def check_size(count: int) -> None:
    if not count:
        raise Refusal(_("Name at least one ID."))
    if count > MAX_IDS:
        raise TooLarge(_("An erasure may have %s IDs. Do it in parts.") % f"{MAX_IDS:,}")


def erase(actor: Actor, user_ids: Sequence[str]) -> Plan:
    actor.require(Right.ADMIN)
    return carry_out(actor, preview(user_ids))


def carry_out(actor: Actor, plan: Plan) -> Plan:
    """One transaction records it. From then on it finishes, whatever becomes of this process."""
    actor.require(Right.ADMIN)
    with writing():
        # An unknown ID gets a position too, since a running import may be about to bring it.
        erased = [*plan.ids, *_as_files_read(plan.ids)]
        positions = ids.assign(erased)
        users = Bitmap.of(positions)
        change = changes.record(actor, "erased", plan.users, unfinished=True).pk
        Erasure.objects.create(
            change=change,
            actor=asdict(actor),
            users=plan.users,
            positions=dict(zip(erased, positions.tolist(), strict=True)),
            hash_tags=list(map(str, users.chunks)),
        )
        Writer().write([Write.adding(Source(BEING_ERASED), users)])
        for batch in batches(plan.uploads, 10_000):
            Upload.objects.filter(pk__in=[each.pk for each in batch]).update(holds_erased=True)
    transaction.on_commit(partial(finishing.finish, change))
    return plan._replace(change=change)


def _as_files_read(user_ids: list[str]) -> list[str]:
    """Once `1001.0` is gone, a file's `1001.0` is `1001`. That goes too, unless it is a user."""
    others = sorted({bare for text in user_ids if (bare := plain(text)) != match_key(text)})
    found = ids.found(others)
    taken = (found - _never_users(found)).holds(ids.find(others))
    return list(compress(others, ~taken))


def _never_users(found: Bitmap) -> Bitmap:
    """A retired user still has their values, or is in the record of their retirement."""
    strangers = found - chunks.bitmap(ALL_USERS, found.chunks)
    if not Installation.get().has_retired:
        return strangers
    for number in list(strangers.chunks):
        rows = execute(
            "SELECT digest FROM tags_chunk WHERE number = %s AND target > 0 AND part = 0"
            " UNION SELECT digest FROM tags_trace WHERE number = %s AND target = %s AND part = 0",
            [number, number, ALL_USERS.target],
        )
        for batch in batches((digest for (digest,) in rows), 200):
            for bits in blobs.by_digest(batch):
                strangers -= Bitmap({number: bits})
    return strangers
