"""A key counts once in an event, whichever user and day it is written for.

`tags_keyplace` has, by a key's hash, each **place** (a day and a user) that it was ever written
for. It is filled ahead of a change, and no undo takes from it, so a place may be empty. A write
of a key also writes it as absent from all its other places. That makes a correction, and its
undo, a matter of single blocks.

An event's hashes are in a **space** that follows from its first name, so an import can store them
before the event exists.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from hashlib import blake2b
from itertools import count

import numpy as np
from django.db import connection
from django.utils.translation import gettext as _

from core.database import batches, execute, execute_in, reading
from core.errors import Conflict, quoted
from tags.bitmaps import periods, rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Bits, Integers
from tags.bitmaps.rows import KEY, USER, RowBlock
from tags.bitmaps.valued import buffers
from tags.models import Kind
from tags.query.names import name_key
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks
from tags.store.drafts import NOBODY, Assignment, Draft
from tags.store.lock import assert_writing, writing
from tags.store.row_merging import as_absent
from tags.store.tail import Sent

MAX_LENGTH = 255
_POSITION_BITS = 42
_POSITIONS = (1 << _POSITION_BITS) - 1
_PER_STATEMENT = 10_000
_SCANNED_AT_ONCE = 50_000
_PAIRS = {"sqlite": "json_each(%s) AS pairs", "postgresql": "json_each_text(%s::json) AS pairs"}
_HASH, _PLACE = "CAST(pairs.key AS bigint)", "CAST(pairs.value AS bigint)"
_NOTHING = np.empty(0, np.int64)


def hashes(keys: Iterable[str]) -> Integers:
    digests = b"".join([blake2b(key.encode(), digest_size=8).digest() for key in keys])
    return np.frombuffer(digests, "<i8")


def new_space(name: str) -> int:
    """Not that of a renamed or deleted event, whose places expire on their own."""
    sql = "SELECT key_space FROM tags_target WHERE kind = 'event' AND key_space IS NOT NULL"
    taken = {space for (space,) in execute(sql)}
    return next(space for space in count(zlib.crc32(name_key(name).encode())) if space not in taken)


def give_space(event: int, name: str) -> None:
    if execute("SELECT 1 FROM tags_target WHERE id = %s AND key_space IS NULL", [event]):
        claim_space(event, new_space(name))


def claim_space(event: int, space: int) -> int:
    """The event's, which is this one unless it has one already."""
    assert_writing()
    sql = "UPDATE tags_target SET key_space = %s WHERE id = %s AND key_space IS NULL"
    execute(sql, [space, event])
    return execute("SELECT key_space FROM tags_target WHERE id = %s", [event])[0][0]


def spaces(events: Iterable[str]) -> dict[str, tuple[int, int]]:
    """By key, each event that has had keys, and its space."""
    sql = "SELECT key, id, key_space FROM tags_target WHERE kind = 'event' AND key IN ({})"
    return {key: (pk, space) for key, pk, space in execute_in(sql, events) if space is not None}


def written_before(space: int, keys: Sequence[str]) -> set[str]:
    """Those that have a place. Any others are new, unless they are in a tail."""
    by_hash = dict(zip(hashes(keys).tolist(), keys, strict=True))
    sql = "SELECT hash FROM tags_keyplace WHERE space = %s AND hash IN ({})"
    return {by_hash[found] for (found,) in execute_in(sql, by_hash, space)}


def note(event: int, day: int, sent: Iterable[Sent]) -> None:
    """Give the keys of a tail their places."""
    if keyed := {each.key: each.position for each in sent if each.key is not None}:
        [(space,)] = execute("SELECT key_space FROM tags_target WHERE id = %s", [event])
        places = np.array(list(keyed.values())) | day << _POSITION_BITS
        _store(space, hashes(keyed), places)


def forget(positions: Iterable[int]) -> None:
    """The places of erased users. It reads the whole table, so call it without the lock."""
    sql = f"SELECT space, hash, place FROM tags_keyplace WHERE place & {_POSITIONS} IN ({{}})"
    for some in batches(execute_in(sql, positions), 1000):
        with writing():
            theirs = np.array([place & _POSITIONS for *_key, place in some])
            back = chunks.holding(ALL_USERS, theirs)
            for row in (row for row, returned in zip(some, back, strict=True) if not returned):
                execute("DELETE FROM tags_keyplace WHERE (space, hash, place) = (%s, %s, %s)", row)


def expire(space: int, last_day: int = periods.LAST_DAY) -> None:
    """The places up to a day, a range of hashes to a transaction."""
    [(total,)] = execute("SELECT COUNT(*) FROM tags_keyplace WHERE space = %s", [space])
    step = 2**64 // (total // _SCANNED_AT_ONCE + 1)
    for first in range(-(2**63), 2**63, step):
        with writing():
            execute(
                "DELETE FROM tags_keyplace WHERE space = %s AND hash BETWEEN %s AND %s"
                " AND place < %s",
                [space, first, min(first + step, 2**63) - 1, last_day + 1 << _POSITION_BITS],
            )


def have_places(space: int | None, block: Bits, number: int, day: int) -> bool:
    """Whether each of a stored block's keys has its place."""
    keys, places = _keyed_rows(block, number, day)
    return not keys or [(len(keys),)] == execute(
        f"SELECT COUNT(*) FROM {_PAIRS[connection.vendor]} CROSS JOIN tags_keyplace"
        f" WHERE space = %s AND hash = {_HASH} AND place = {_PLACE}",
        [_json(hashes(keys), places), space],
    )


def _json(hashed: Integers, places: Integers) -> str:
    """An object, in which a hash may come twice."""
    import pyarrow as pa  # Late, since every command's start would pay for it.
    import pyarrow.compute as pc

    names, values = (pa.array(each, pa.int64()).cast(pa.string()) for each in (hashed, places))
    pairs = pc.binary_join_element_wise(',"', names, '":', values, "")
    return "{" + buffers(pairs)[1][1:].decode() + "}"


def _store(space: int, hashed: Integers, places: Integers) -> None:
    execute(
        f"INSERT INTO tags_keyplace (space, hash, place) SELECT %s, {_HASH}, {_PLACE}"
        f" FROM {_PAIRS[connection.vendor]} WHERE TRUE ON CONFLICT DO NOTHING",
        [space, _json(hashed, places)],
    )


def _elsewhere(space: int, hashed: Integers, places: Integers) -> list[tuple[int, ...]]:
    """Each hash with its given place, and with each other place that it has."""
    return execute(
        f"SELECT hash, {_PLACE}, place FROM {_PAIRS[connection.vendor]} CROSS JOIN tags_keyplace"
        f" WHERE space = %s AND hash = {_HASH} AND place <> {_PLACE}",
        [_json(hashed, places), space],
    )


def _keyed_rows(block: Bits, number: int, day: int) -> tuple[list[str], Integers]:
    """Its keys, and their places."""
    if not isinstance(block, RowBlock) or KEY not in block.columns():
        return [], _NOTHING
    table = block.read([KEY]).drop_null()
    places = rows.numbers(table, USER).astype(np.int64) | number << SHIFT | day << _POSITION_BITS
    return table[KEY].to_pylist(), places


def _by_hash(assignment: Assignment, erased: Bitmap) -> tuple[Integers, Integers]:
    """Its keys' hashes, ascending as the index is, and their places. Few copies are ever held."""
    hashed, places = (np.empty(assignment.occurrences, np.int64) for _each in range(2))
    end = 0
    for day in periods.days_in(periods.ROWS, assignment.numbered):
        for number, block in assignment.parts[periods.ROWS + day].chunks.items():
            keys, theirs = _keyed_rows(block - erased.chunk(number), number, day)
            run = slice(end, end := end + len(keys))
            hashed[run], places[run] = hashes(keys), theirs
    order = np.argsort(hashed := hashed[:end])
    for start in range(0, end, _PER_STATEMENT):
        run = slice(start, start + _PER_STATEMENT)
        order[run] = places[order[run]]
    hashed.sort()
    return hashed, order


class EventKeys:
    """The keys that a draft writes in one event, and the rows that must be absent for them."""

    def __init__(self, assignment: Assignment, erased: Bitmap) -> None:
        self._assignment, self._key = assignment, name_key(assignment.name)
        self._hashes, self._places = _by_hash(assignment, erased)
        self.event, self._space = self._identify()
        self._found: set[tuple[int, ...]] = set()
        self._since = 0
        self.absent: dict[int, Bitmap] = {}  # By part.

    def _identify(self) -> tuple[int | None, int]:
        sql = "SELECT id, key_space FROM tags_target WHERE kind = 'event' AND key = %s"
        [(event, space)] = execute(sql, [self._key]) or [(None, None)]
        return event, new_space(self._key) if space is None else space

    def _runs(self) -> Iterator[slice]:
        return (
            slice(at, at + _PER_STATEMENT) for at in range(0, len(self._hashes), _PER_STATEMENT)
        )

    def store(self) -> None:
        """From here on, any other write of these keys knows of their places."""
        self._since = execute("SELECT COALESCE(MAX(id), 0) FROM tags_change")[0][0]
        for run in self._runs():
            with writing(ahead=True, savepoint=False):
                _store(self._space, self._hashes[run], self._places[run])

    def look_up(self) -> None:
        """Call once the event's tail is folded."""
        if (event := self._identify()[0]) is None:
            return
        self._vacate(row for run in self._runs() for row in self._others(run))
        if self._assignment.key_name:
            self._adopt(event, rows.column_of(name_key(self._assignment.key_name)))

    def catch_up(self) -> None:
        """Under the lock. Whoever wrote one of the keys since `store` has recorded where."""
        self.event, space = self._identify()
        if space != self._space:
            said = _("The event %s was renamed meanwhile. Try again.")
            raise Conflict(said % quoted(self._assignment.name))
        sql = "SELECT digest FROM tags_trace WHERE change_id > %s AND target = %s AND part < %s"
        for (digest,) in execute(sql, [self._since, self.event, -periods.ROWS]):
            theirs = hashes(_keyed_rows(blobs.by_digest([digest])[0], 0, 0)[0])
            if len(ours := self._indices(theirs)[1]):
                self._vacate(self._others(ours))

    def claim(self) -> None:
        """Once the event exists."""
        claim_space(self._identify()[0] or 0, self._space)

    def _others(self, which: slice | Integers) -> list[tuple[int, ...]]:
        return _elsewhere(self._space, self._hashes[which], self._places[which])

    def _indices(self, hashed: Integers) -> tuple[Integers, Integers]:
        """Of the hashes that both have: among those given, and among its own."""
        if not len(self._hashes):
            return _NOTHING, _NOTHING
        ours = np.minimum(self._hashes.searchsorted(hashed), len(self._hashes) - 1)
        return (theirs := np.flatnonzero(self._hashes[ours] == hashed)), ours[theirs]

    def _vacate(self, found: Iterable[tuple[int, ...]]) -> None:
        import pyarrow as pa  # Late, since every command's start would pay for it.

        by_block, keys, places = defaultdict(list), [], []
        for hashed, own, other in set(found) - self._found:
            by_block[own >> SHIFT].append((hashed, other))
            self._found.add((hashed, own, other))
        for block, moved in by_block.items():
            day, number = divmod(block, 1 << _POSITION_BITS - SHIFT)
            own_keys = _keyed_rows(self._assignment.parts[periods.ROWS + day].chunk(number), 0, 0)[
                0
            ]
            by_hash = dict(zip(hashes(own_keys).tolist(), own_keys, strict=True))
            keys += [by_hash[hashed] for hashed, _other in moved]
            places += [other for _hashed, other in moved]
        if keys:
            at, never = np.array(places), np.zeros(len(keys), np.int64)
            table = as_absent(rows.new_table(never, never != 0, pa.array(keys, pa.string())))
            for number, day, absent in rows.blocks(at & _POSITIONS, at >> _POSITION_BITS, table):
                self._add(periods.ROWS + day, number, absent)

    def _adopt(self, event: int, column: str) -> None:
        """Earlier logs may have had the key as a property. Their rows give way to these."""
        if not execute(
            "SELECT 1 FROM tags_property WHERE event_id = %s AND key = %s", [event, column[1:]]
        ):
            return
        for day in periods.days_in(periods.ROWS, chunks.parts_of(event)):
            with reading():
                stored = chunks.bitmap(Source(event, periods.ROWS + day))
            for number, block in stored.chunks.items():
                if not isinstance(block, RowBlock) or column not in block.columns():
                    continue
                table = block.values()
                table = table.filter(rows.filled(table, column) & ~rows.keyed(table))
                theirs, ours = self._indices(hashes(map(_as_key, table[column].to_pylist())))
                users = rows.numbers(table, USER)[theirs].astype(np.int64) | number << SHIFT
                same = theirs[self._places[ours] & _POSITIONS == users]
                if absent := RowBlock.of_rows(as_absent(table.take(same))):
                    self._add(periods.ROWS + day, number, absent)

    def _add(self, part: int, number: int, absent: Bits) -> None:
        held = self.absent.get(part) or self._assignment.parts.get(part, NOBODY)
        block = held.chunk(number) | absent
        assert isinstance(block, RowBlock)
        self.absent[part] = Bitmap(held.chunks | {number: block.compact()})


def _as_key(value: object) -> str:
    """A number property's, without the decimals that it was not written with."""
    return value if isinstance(value, str) else f"{value:f}".rstrip("0").rstrip(".")


class Keys:
    """Those of all the events in a draft."""

    def __init__(self, draft: Draft, erased: Bitmap) -> None:
        self._events = {
            key: EventKeys(assignment, erased)
            for (kind, key), assignment in draft.assignments.items()
            if kind == Kind.EVENT and assignment.has_keys
        }

    def __iter__(self) -> Iterator[EventKeys]:
        return iter(self._events.values())

    def find_places(self, fold: Callable[[], None]) -> None:
        """It needs no lock. A key that is in a tail gets its place when that is folded."""
        for each in self:
            each.store()
        fold()
        for each in self:
            each.look_up()

    def completing(self, draft: Draft) -> Draft:
        """With the rows that must be absent."""
        if not any(each.absent for each in self):
            return draft
        other = copy(draft)
        other.assignments = dict(draft.assignments)
        for key, each in self._events.items():
            assignment = draft.assignments[Kind.EVENT, key]
            other.assignments[Kind.EVENT, key] = replace(
                assignment, parts=assignment.parts | each.absent
            )
        return other
