"""Moves integer IDs that are thinly scattered from their own positions into the dictionary.

The move is one transaction, and a second run finds nothing to move. Memory holds a few bytes for
each ID, and one chunk at a time. It knows the tables as they were at this point, and so calls none
of the store's code.
"""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from blake3 import blake3
from django.conf import settings
from django.db import OperationalError, migrations, transaction
from django.utils.translation import gettext as _
from numpy.typing import NDArray
from pyroaring import BitMap

from core.database import Row, batches, execute, insert
from tags.bitmaps import codecs
from tags.bitmaps.bits import NONE, SHIFT, SPAN, Bits

RANGES = 2**32 >> SHIFT
# A range stays direct if it has so many users or is next to one that has, and so do a few others.
DENSE, FEW = 65_536, 8
ERASED, ID_PLANES = -6, -12
IDS_PER_CHUNK = SPAN
_ROWS_AT_ONCE = 500


class Table(NamedTuple):
    """One whose rows are chunks."""

    name: str
    bitmap: str  # The columns that say whose chunk a row is. They end with target and part.
    sized: bool


CHUNKS = Table("tags_chunk", "target, part", sized=True)
TRACES = Table("tags_trace", "change_id, target, part", sized=False)
PINS = Table("tags_pin", "hold_id, target, part", sized=True)


class Damaged(Exception):
    """Storing altered bytes again would hide the fault from `verify`."""


@dataclass(eq=False)
class Group:
    """The IDs of some ranges, which fill one new chunk in ascending order."""

    number: int
    ids: NDArray[np.uint32]


class Move:
    def __init__(self, apps: Any, connection: Any) -> None:
        self._apps, self._connection = apps, connection
        self._groups: dict[int, Group] = {}  # By range.
        self._everyone = BitMap()  # The IDs that get a position.
        self._thin = ""  # The ranges to move, as SQL.

    def run(self) -> None:
        if not self._rows("Installation").select_for_update().exists():
            return
        used = self._used_ranges()
        if thin := self._thin_among(used):
            _say(_("Rearranging scattered user IDs, once. It is safe to stop and start again."))
            try:
                with transaction.atomic(self._connection.alias):
                    self._move(thin)
            except Damaged:
                _say(
                    _("Stored data is damaged, so the IDs stay as they are. Run `bitsift verify`.")
                )
        self._insert(
            "INSERT INTO tags_idrange (number, direct, listed) VALUES {} ON CONFLICT DO NOTHING",
            ((number, True, 0) for number in used),
        )
        self._place_other_tombstones()

    def _used_ranges(self) -> set[int]:
        stored = " UNION ".join(f"SELECT number FROM {t.name}" for t in (CHUNKS, TRACES, PINS))
        rows = self._execute(f"{stored} UNION SELECT position >> {SHIFT} FROM leaderboard_standing")
        return {number for (number,) in rows if 0 < number < RANGES}

    def _thin_among(self, used: set[int]) -> list[int]:
        if len(used) <= FEW:
            return []
        dense = self._execute("SELECT DISTINCT number FROM tags_chunk WHERE size >= %s", [DENSE])
        thin = used - {number + step for (number,) in dense for step in (-1, 0, 1)}
        return sorted(thin) if len(thin) > FEW else []

    def _move(self, thin: list[int]) -> None:
        self._thin = ", ".join(map(str, thin))
        self._everyone, erased = self._find_ids()
        _say(_("IDs to move: %s.") % f"{len(self._everyone):,}")
        groups = self._make_groups(thin)
        for group in groups:
            self._enter(group, erased)
        _say(_("Moving their tags, values and history."))
        for table in (CHUNKS, TRACES, PINS):
            self._store(table, self._moved(table))
            self._execute(f"DELETE FROM {table.name} WHERE number IN ({self._thin})")
        self._sweep()
        self._execute(
            "INSERT INTO tags_pin (hold_id, target, part, number, digest, size, span)"
            " SELECT id, target, part, number, digest, size, span FROM tags_hold, tags_chunk"
            f" WHERE target = {ID_PLANES}"
        )
        for name in ("tags_twin", "leaderboard_standing"):
            self._execute(
                f"UPDATE {name} SET position = entry.position FROM tags_identifier entry"
                f" WHERE {name}.position >> {SHIFT} IN ({self._thin})"
                f" AND entry.text = CAST({name}.position AS TEXT)"
            )
        self._update_erasures(thin, groups)

    def _find_ids(self) -> tuple[BitMap, BitMap]:
        """All who need a position, and those of them who are erased and so may have no row."""
        found: dict[str, BitMap] = defaultdict(BitMap)
        for name, kind, where in (
            (CHUNKS.name, "kept", f"target <> {ERASED}"),
            (CHUNKS.name, "erased", f"target = {ERASED}"),
            # Whom a change wrote may be everyone in the range. If they matter, they are elsewhere.
            (TRACES.name, "kept", "part >= 0"),
            (PINS.name, "pinned", "TRUE"),
        ):
            by_range: dict[int, BitMap] = defaultdict(BitMap)
            sql = f"SELECT number, digest FROM {name} WHERE number IN ({self._thin}) AND {where}"
            for (number,), offsets in self._loaded(sql):
                by_range[number] |= offsets
            for number, offsets in by_range.items():
                found[kind] |= offsets.shift(number << SHIFT)
        sql = (
            f"SELECT position FROM leaderboard_standing WHERE position >> {SHIFT} IN ({self._thin})"
        )
        for rows in self._pages(sql):
            found["kept"].update(position for (position,) in rows)
        return found["kept"] | found["erased"] | found["pinned"], found["erased"] - found["kept"]

    def _make_groups(self, thin: list[int]) -> list[Group]:
        """In chunks of their own, of which no earlier change wrote "everyone"."""
        ids = np.frombuffer(self._everyone.to_array(), np.uint32)
        groups: list[Group] = []
        first = -(-self._rows("Installation").get().next_position // SPAN)
        sizes = {n: self._everyone.range_cardinality(n << SHIFT, n + 1 << SHIFT) for n in thin}
        start = end = 0
        for number, size in sizes.items():
            if not groups or end + size - start > IDS_PER_CHUNK:
                groups.append(Group(first + len(groups), ids[:0]))
                start = end
            end += size
            groups[-1].ids, self._groups[number] = ids[start:end], groups[-1]
        following = (groups[-1].number << SHIFT) + len(groups[-1].ids)
        self._rows("Installation").update(next_position=following)
        self._insert(
            "INSERT INTO tags_idrange (number, direct, listed) VALUES {} ON CONFLICT (number)"
            " DO UPDATE SET direct = excluded.direct, listed = excluded.listed",
            ((number, False, size) for number, size in sizes.items()),
        )
        return groups

    def _enter(self, group: Group, erased: BitMap) -> None:
        """Into the dictionary, its planes and the tombstones."""
        start = group.number << SHIFT
        offsets = np.flatnonzero(~np.isin(group.ids, erased.to_array()))
        ids = group.ids[offsets]
        rows = zip(map(str, ids), map(int, offsets + start), strict=True)
        self._insert("INSERT INTO tags_identifier (text, position) VALUES {}", rows)
        planes = [offsets, *(offsets[ids >> bit & 1 == 1] for bit in range(32))]
        self._store(
            CHUNKS,
            (((ID_PLANES, n), group.number, Bits.of(at)) for n, at in enumerate(planes) if len(at)),
        )
        buried = self._execute("SELECT digest FROM tags_tombstone WHERE position IS NULL")
        if unplaced := {digest for (digest,) in buried}:
            [(key,)] = self._execute("SELECT key FROM tags_tombstonekey")
            digests = (blake3(b"%d" % each, key=key).digest(16) for each in group.ids)
            with self._connection.cursor() as cursor:
                cursor.executemany(
                    "UPDATE tags_tombstone SET position = %s WHERE digest = %s",
                    [(at, each) for at, each in enumerate(digests, start) if each in unplaced],
                )

    def _moved(self, table: Table) -> Iterator[tuple[Row, int, Bits]]:
        """Each new chunk. An empty one stays in the change record, or its change would expire."""
        rows = self._loaded(
            f"SELECT {table.bitmap}, number, digest FROM {table.name}"
            f" WHERE number IN ({self._thin}) ORDER BY {table.bitmap}, number"
        )
        for (bitmap, group), pieces in groupby(
            rows, lambda row: (row[0][:-1], self._groups[row[0][-1]])
        ):
            ids = array("I")
            for place, offsets in pieces:
                ids += (offsets.shift(place[-1] << SHIFT) & self._everyone).to_array()
            yield bitmap, group.number, Bits.of(group.ids.searchsorted(ids))

    def _store(self, table: Table, chunks: Iterator[tuple[Row, int, Bits]]) -> None:
        as_json = settings.BITSIFT_CODEC == codecs.JSON_CODEC
        columns = f"{table.bitmap}, number, digest" + (", size, span" if table.sized else "")
        for batch in batches(chunks, 100):
            blobs, rows = {}, []
            for bitmap, number, bits in batch:
                encoded = codecs.encode(bits, as_json=as_json)
                digest = encoded.digest
                blobs[digest] = (digest, *encoded)
                rows.append((*bitmap, number, digest, *(len(bits), bits.span) * table.sized))
            self._insert(
                "INSERT INTO tags_blob (digest, codec, data) VALUES {} ON CONFLICT DO NOTHING",
                blobs.values(),
            )
            self._insert(f"INSERT INTO {table.name} ({columns}) VALUES {{}}", rows)

    def _sweep(self) -> None:
        unused = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table.name} WHERE digest = tags_blob.digest)"
            for table in (CHUNKS, TRACES, PINS)
        )
        unused += " AND NOT EXISTS (SELECT 1 FROM tags_blob p WHERE p.base = tags_blob.digest)"
        for which in ("base IS NOT NULL", "base IS NULL"):  # Patches, and then what they patched.
            self._execute(f"DELETE FROM tags_blob WHERE {which} AND {unused}")

    def _update_erasures(self, thin: list[int], groups: list[Group]) -> None:
        for erasure in self._rows("Erasure").filter(positions__isnull=False):
            for texts in batches(erasure.positions, 10_000):
                entries = self._rows("Identifier").filter(text__in=texts)
                erasure.positions.update(entries.values_list("text", "position"))
            erasure.hash_tags += [str(group.number) for group in groups]
            erasure.save()
        if settings.REDIS_URL and self._connection.alias == "default":
            # No later erasure would look for its users in Redis's copies of the old chunks.
            self._rows("Erasure").create(change=0, actor={}, users=0, hash_tags=[*map(str, thin)])

    def _place_other_tombstones(self) -> None:
        """A digest does not tell its ID's range, so each gets a position in case that is thin."""
        if count := self._rows("Tombstone").filter(position=None).count():
            start = self._rows("Installation").get().next_position
            self._execute(
                "UPDATE tags_tombstone SET position = %s + spare.place - 1 FROM"
                " (SELECT digest, ROW_NUMBER() OVER () AS place FROM tags_tombstone"
                " WHERE position IS NULL) spare WHERE spare.digest = tags_tombstone.digest",
                [start],
            )
            self._rows("Installation").update(next_position=start + count)

    def _loaded(self, sql: str) -> Iterator[tuple[Row, BitMap]]:
        """The rows of a query that ends with a digest, with the offsets in its place."""
        for rows in self._pages(sql):
            blobs = self._blobs({row[-1] for row in rows})
            offsets = {digest: bits.as_roaring() for digest, bits in blobs.items()}
            yield from ((row[:-1], offsets[row[-1]]) for row in rows)

    def _blobs(self, digests: set[bytes]) -> dict[bytes, Bits]:
        if not digests:
            return {}
        places = ", ".join(["%s"] * len(digests))
        rows = self._execute(
            f"SELECT codec, data FROM tags_blob WHERE digest IN ({places})", [*digests]
        )
        stored = {each.digest: each for each in map(codecs.Encoded._make, rows)}
        if stored.keys() != digests:
            raise Damaged
        bases = self._blobs({each.base for each in stored.values() if each.base})
        return {
            digest: codecs.decode(each, bases[each.base] if each.base else NONE)
            for digest, each in stored.items()
        }

    def _pages(self, sql: str) -> Iterator[list[Row]]:
        with self._connection.chunked_cursor() as cursor:
            cursor.execute(sql)
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                yield rows

    def _rows(self, model: str) -> Any:
        return self._apps.get_model("tags", model).objects.using(self._connection.alias)

    def _execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return execute(sql, parameters, self._connection.alias)

    def _insert(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        insert(sql, rows, self._connection.alias)


def _say(text: str) -> None:
    sys.stderr.write(f"{text}\n")


def move(apps: Any, schema_editor: Any) -> None:
    Move(apps, schema_editor.connection).run()


def give_space_back(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    moved = apps.get_model("tags", "IdRange").objects.using(alias).filter(direct=False)
    if alias != "default" or not moved.exists():  # Any other is a backup's scratch copy.
        return
    _say(_("Giving the freed disk space back."))
    try:
        if schema_editor.connection.vendor == "sqlite":
            execute("VACUUM")
            execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            execute("VACUUM (FULL, ANALYZE) tags_chunk, tags_trace, tags_pin, tags_blob")
    except OperationalError as error:
        _say(_("That failed (%s), so new data will fill the space instead.") % error)


class Migration(migrations.Migration):
    atomic = False  # No transaction can hold a VACUUM.
    dependencies = [("tags", "0013_id_ranges"), ("leaderboard", "0001_initial")]

    operations = [
        migrations.RunPython(move, atomic=True),
        migrations.RunPython(give_space_back, atomic=False),
    ]
