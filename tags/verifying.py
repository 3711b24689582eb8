"""Checking the store against itself, in short transactions, so that the server may be running."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_

from django.utils.translation import gettext as _

from config.database import execute, execute_in, reading
from config.errors import Refusal, quoted
from tags.bitmaps import codecs, periods
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, SHIFT, Bits
from tags.models import FIRST_DICTIONARY_POSITION, Choice, Holds, Kind, Segment, Target
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks
from tags.store.catalogue import parse, program_for


def faults() -> Iterator[str]:
    yield from _altered_blobs()
    yield from _missing_blobs()
    for target, number in execute("SELECT DISTINCT target, number FROM tags_chunk"):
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
    yield from _broken_segments()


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
    everyone, others = parts.get(0, NONE), {part: bits for part, bits in parts.items() if part}
    if target.kind == Kind.EVENT:
        expected: dict[int, Bits] = defaultdict(lambda: NONE)
        for day in filter(periods.is_day, parts):
            for part in (day, *periods.roll_ups(day)):
                expected[part] |= parts[day]
        return expected == {part: bits for part, bits in parts.items() if part < periods.KEPT}
    in_any = reduce(or_, others.values(), NONE)
    if target.holds == Holds.CHOICE:
        known = set(Choice.objects.filter(attribute=target).values_list("pk", flat=True))
        if others.keys() - known:
            return False
    if target.holds == Holds.CHOICE or target.kind == Kind.SNAPSHOT:
        return in_any == everyone and sum(map(len, others.values())) == len(everyone)
    return not in_any - everyone


def _broken_segments() -> Iterator[str]:
    for pk in list(Segment.objects.values_list("pk", flat=True)):
        try:
            with reading():
                for segment in Segment.objects.filter(pk=pk):
                    program_for([parse(segment.query)])
        except Refusal as refusal:
            yield f"{quoted(segment.name)}: {refusal}"
