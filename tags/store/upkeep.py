"""The store as a kind of stored data: its backup, expiry and checks, and emptying it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import reduce
from operator import or_

from django.conf import settings
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _

from core import stored_data
from core.database import execute, execute_in, reading
from core.errors import quoted
from core.stored_data import StoredData
from jobs.models import Job
from tags.bitmaps import codecs, periods
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, SHIFT, Bits
from tags.models import (
    FIRST_DICTIONARY_POSITION,
    Blob,
    Chunk,
    Hold,
    Identifier,
    IdRange,
    Installation,
    Kind,
    Pin,
    Target,
    Tombstone,
    TombstoneKey,
    Twin,
)
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks, dictionary, event_days, id_planes, orphans, pins, tombstones
from tags.store.lock import writing
from tags.store.writer import Writer

HOLD_LIFE = timedelta(days=2)
# Not those that only a pin needs, since no erasure reaches them.
_LASTING_BLOBS = (
    "WITH RECURSIVE used (digest) AS (SELECT digest FROM tags_chunk WHERE target NOT IN (%s, %s)"
    " UNION SELECT digest FROM tags_trace"
    " UNION SELECT base FROM used JOIN tags_blob USING (digest) WHERE base IS NOT NULL)"
    " SELECT digest FROM used"
)


class Bitmaps(StoredData):
    """Every bitmap, and users' IDs. An erasure itself takes its users out of these."""

    backed_up = (Installation, Blob, Chunk, Identifier, IdRange, Twin, Tombstone, TombstoneKey)
    not_backed_up = (Pin, Hold)

    def backup_rows(self, model: type[Model]) -> QuerySet:
        passing = [tombstones.ERASED.target, orphans.MARKED.target]
        if model is Blob:
            return Blob.objects.filter(digest__in=RawSQL(_LASTING_BLOBS, passing))
        if model is Chunk:
            return Chunk.objects.exclude(target__in=passing)
        return super().backup_rows(model)

    def in_use(self) -> bool:
        return bool(chunks.total())

    def faults(self) -> Iterator[str]:
        yield from _altered_blobs()
        yield from _missing_blobs()
        yield from id_planes.faults()
        for target, number in execute(
            "SELECT DISTINCT target, number FROM tags_chunk WHERE number >= 0"
        ):
            with reading():
                named = Target.objects.filter(pk=target).first()
                try:
                    found = list(_chunk_faults(target, number, named))
                except blobs.DamagedChunk:
                    found = [_("it cannot be read.")]
            own = _("All users") if target == ALL_USERS.target else _("The list %s") % target
            place = {"name": quoted(named.name) if named else own, "number": number}
            for fault in found:
                yield _("%(name)s, chunk %(number)s: %(fault)s") % (place | {"fault": fault})
        for (name,) in execute(
            "SELECT name FROM tags_target WHERE size <> (SELECT COALESCE(SUM(size), 0)"
            " FROM tags_chunk WHERE target = tags_target.id AND part = 0)"
        ):
            yield _("%s: its stored size is not that of its chunks.") % quoted(name)

    def expire(self) -> None:
        oldest = timezone.now() - HOLD_LIFE
        for hold in Hold.objects.filter(created_at__lt=oldest).values_list("pk", flat=True):
            pins.release(hold)
        # A job may have waited longer than that, while no worker ran.
        began = Job.objects.filter(state__in=Job.ACTIVE).values_list("created_at", flat=True)
        with writing():
            Writer().write(tombstones.expire_positions(min([oldest, *began])))
        orphans.tidy(oldest)
        tombstones.forget_new_tags()

    def empty(self) -> None:
        # The dictionary stays: an import or export may be using it, and no position is reused.
        execute("DELETE FROM tags_chunk WHERE target <> %s", [id_planes.TARGET])
        for table in ("tombstone_tags", "tombstone_new_tags", "tombstone"):
            execute(f"DELETE FROM tags_{table}")
        # Without its tombstone an integer may come to be its own position, and needs a link there.
        respelled = execute("SELECT DISTINCT plain FROM tags_identifier WHERE plain IS NOT NULL")
        dictionary.link_twins(plain for (plain,) in respelled)
        blobs.sweep(digest for (digest,) in execute("SELECT digest FROM tags_blob"))
        Installation.objects.update(demo=False, has_retired=False, event_zone="")


def oldest_undoable() -> datetime:
    """The change record, and whatever was deleted, is kept from this moment on."""
    return timezone.now() - timedelta(days=settings.BITSIFT_HISTORY_DAYS)


def empty() -> None:
    """Remove all users and everything about them. Accounts, tokens and settings stay."""
    with writing():
        for kind in stored_data.kinds():
            kind.empty()


def _altered_blobs() -> Iterator[str]:
    last = b""
    sql = "SELECT digest, codec, data FROM tags_blob WHERE digest > %s ORDER BY digest LIMIT 200"
    while rows := execute(sql, [last]):
        for last, codec, data in rows:
            if codecs.Encoded(codec, data).digest != last:
                yield _("The bytes stored as %s are altered.") % last.hex()


def _missing_blobs() -> Iterator[str]:
    for table, column in (
        ("chunk", "digest"),
        ("trace", "digest"),
        ("pin", "digest"),
        ("blob", "base"),
    ):
        for (digest,) in execute(
            f"SELECT DISTINCT {column} FROM tags_{table} user_of WHERE {column} IS NOT NULL"
            f" AND NOT EXISTS (SELECT 1 FROM tags_blob b WHERE b.digest = user_of.{column})"
        ):
            yield _("The bytes stored as %s are missing.") % digest.hex()


def _chunk_faults(target: int, number: int, named: Target | None) -> Iterator[str]:
    refs = chunks.parts_by_chunk([target], [number])[target, number]
    parts = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
    if any((len(parts[part]), parts[part].span) != ref[1:] for part, ref in refs.items()):
        yield _("its stored size is wrong.")
    if named and not _parts_agree(named, parts):
        yield _("its parts disagree.")
    if parts and not named and target > 0:
        yield _("it belongs to nothing.")
    if (named or target == ALL_USERS.target) and number >= FIRST_DICTIONARY_POSITION >> SHIFT:
        checked = chunks.bitmap(ALL_USERS, [number]).chunk(number) if named else NONE
        positions = positions_of(number, parts.get(0, NONE) - checked).tolist()
        counts = execute_in(
            "SELECT COUNT(*) FROM tags_identifier WHERE position IN ({})", positions
        )
        if sum(count for (count,) in counts) < len(positions):
            yield _("some users have no ID.")


def _parts_agree(target: Target, parts: Mapping[int, Bits]) -> bool:
    if target.kind == Kind.ATTRIBUTE:
        return target.type.is_consistent(parts, target.value_names())
    everyone, others = parts.get(0, NONE), {part: bits for part, bits in parts.items() if part}
    if target.kind == Kind.EVENT:
        expected: dict[int, Bits] = defaultdict(lambda: NONE)
        for source in (part for part in parts if periods.layer_of(part) in event_days.SOURCES):
            day = periods.day_of(source)
            for part in (day, *periods.roll_ups(day)):
                expected[part] |= Bits(parts[source].as_roaring())
        return expected == {part: bits for part, bits in parts.items() if part < periods.KEPT}
    in_any = reduce(or_, others.values(), NONE)
    if target.kind == Kind.SNAPSHOT:
        return in_any == everyone and sum(map(len, others.values())) == len(everyone)
    return not in_any - everyone
