"""Asking for an erasure, and saying first what it would do. docs/guides/erasure.md describes it."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from accounts.roles import Actor, Right
from core.database import batches, reading
from core.errors import Refusal, TooLarge
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import suppression
from tags.erasure import finish, stored_queries
from tags.exports.stored_data import holding
from tags.imports.id_lists import Seen, listed
from tags.imports.options import Options
from tags.imports.stored_data import uploads_holding
from tags.models import (
    BEING_ERASED,
    Erasure,
    Export,
    Receipt,
    Segment,
    Upload,
    random_key,
)
from tags.query.program import Source
from tags.store import ids
from tags.store.lock import writing
from tags.store.match_keys import match_key, plain
from tags.store.merging import Write
from tags.store.retired import never_users
from tags.store.writer import Writer
from tags.users.own_texts import OwnTexts

MAX_IDS = 1_000_000


class Plan(NamedTuple):
    users: int  # The retired too.
    unknown: int  # IDs that are no user's. Imports leave them out from now on all the same.
    suppressed: int
    ids: list[str]
    uploads: list[Upload]  # These and the exports lose their files.
    exports: list[Export]
    segments: list[Segment]  # Whose queries lose an ID or a text.
    change: int | None = None  # Once it has been asked for.


def preview(user_ids: Sequence[str], unmatched: int = 0) -> Plan:
    """The IDs are clean. `unmatched` counts the values that gave no ID."""
    check_size(len(user_ids) + unmatched)
    distinct = list(dict.fromkeys(ids.as_stored(user_ids)))
    with reading():
        positions = dict(zip(distinct, ids.find(distinct).tolist(), strict=True))
        found = Bitmap.of([at for at in positions.values() if at != ids.UNKNOWN])
        users = len(found) - len(never_users(found))
        suppressed = len(found & suppression.everyone(found.chunks))
        exports = holding(found)
    texts = OwnTexts(found)
    uploads = uploads_holding(distinct, texts)
    segments = stored_queries.segments_changed(positions, texts)
    unknown = len(distinct) - users + unmatched
    return Plan(users, unknown, suppressed, distinct, uploads, exports, segments)


def check_size(count: int) -> None:
    if not count:
        raise Refusal(_("Name at least one ID."))
    if count > MAX_IDS:
        raise TooLarge(_("An erasure may have %s IDs. Do it in parts.") % f"{MAX_IDS:,}")


def erase(actor: Actor, user_ids: Sequence[str], unmatched: int = 0) -> Plan:
    actor.require(Right.ADMIN)
    return carry_out(actor, preview(user_ids, unmatched))


def erase_once(actor: Actor, user_ids: Sequence[str], key: str) -> tuple[int, bool]:
    """How many users went, and whether it has finished. A repeated key gets the first answer."""
    plan, digest = preview(user_ids), sha256((key or random_key()).encode()).hexdigest()
    with writing():
        if not (receipt := Receipt.objects.filter(key=digest).first()):
            answer = [carry_out(actor, plan).change, plan.users]
            receipt = Receipt.objects.create(key=digest, answer=answer)
    change, users = receipt.answer
    return users, wait_for(change)


def wait_for(change: int) -> bool:
    """Whether it has finished. A repeated request waits here for the first, or takes it up."""
    finish.finish(change)
    return not Erasure.objects.filter(change=change).exists()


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
    transaction.on_commit(partial(finish.finish, change))
    return plan._replace(change=change)


def _as_files_read(user_ids: list[str]) -> list[str]:
    """Once `1001.0` is gone, a file's `1001.0` is `1001`. That goes too, unless it is a user."""
    others = sorted({bare for text in user_ids if (bare := plain(text)) != match_key(text)})
    found = ids.found(others)
    taken = (found - never_users(found)).holds(ids.find(others))
    return list(compress(others, ~taken))


def ids_in(path: Path, options: Options, name: str = "") -> tuple[list[str], list[str]]:
    """Read as a list for a tag would be. Also returns the reader's notes."""
    with listed([path], options, lambda share: None, name) as listing:
        check_size(listing.count(Seen.AT_ALL))
        lines = "".join(listing.lines(Seen.AT_ALL))
        return lines.split("\n")[:-1], listing.notes
