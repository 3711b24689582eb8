"""Works out what a write makes of one block of rows, and what an undo does.

A write puts each of its rows in place of the stored one with the same identity, or takes that away.
Its record is those rows, and the ones that they replaced. So blocks that are imported again cost
nothing to record: they have the digest of what is stored.

A log's row without a key is not written if a stored row with a key equals it. It is recorded as
**leaning** on that key, and is written when an undo takes that row away.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tags.bitmaps import rows
from tags.bitmaps.bits import NONE, Bits
from tags.bitmaps.rows import ABSENT, AT, COPY, KEY, LEANS, TIMED, USER, Flags, RowBlock, Table


class Origin(Enum):
    """It decides what rows without a key mean."""

    LOG = auto()  # So many equal ones must be stored, from wherever they came.
    API = auto()  # Each is new.
    UNDO = auto()  # Their copy numbers are as they were stored.


class RowCounts(NamedTuple):
    added: int = 0
    removed: int = 0
    corrected: int = 0  # They took the place of a row that said something else.
    resembling: int = 0  # Those of the added with the user and time of a row that the write lacks.
    keyless: int = 0  # Those of the resembling that have no key, while that row has one.
    same: int = 0  # They were stored already.

    def plus(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(*map(sum, zip(self, other, strict=True)))


class Merged(NamedTuple):
    after: Bits | None  # None if nothing changes.
    written: Bits
    before: Bits
    counts: RowCounts


def merge(stored: Bits, new: Bits, origin: Origin) -> Merged:
    assert isinstance(new, RowBlock)
    if origin is Origin.LOG and stored == new:
        return Merged(None, new, new, RowCounts(same=new.count))
    if origin is Origin.LOG and not stored and ABSENT not in new.columns():
        return Merged(new, new, NONE, RowCounts(added=new.count))
    every, written = rows.table_of(stored), new.values()
    if origin is Origin.UNDO and _takes_all(written, every):
        return Merged(NONE, new, stored, RowCounts(removed=len(every)))
    old = every.filter(concerned := new.holds(rows.numbers(every, USER)))
    leaning, asked = written[:0], int((~rows.filled(written, ABSENT)).sum())
    if origin is Origin.API:
        written = _after_those_sent(old, written)
    elif origin is Origin.LOG:
        written, leaning = _beside_equals(old, written)
        written = _onto_stored_copies(old, written)
    both, cut = rows.joined([old, written]), len(old)
    identity, content = rows.identities(both), rows.contents(both)
    put = ~rows.filled(written, ABSENT)
    replaced, known = (
        np.isin(identity[:cut], identity[cut:]),
        np.isin(identity[cut:], identity[:cut]),
    )
    earlier = np.zeros(2 * len(both) + 1, np.int64)  # By identity, which may be negative.
    earlier[identity[:cut]] = content[:cut]
    corrected = put & known & (earlier[identity[cut:]] != content[cut:])
    flags = [added := put & ~known, ~put & known, corrected]
    if origin is Origin.LOG:
        lacking = ~replaced & ~np.isin(content[:cut], content[cut:])
        flags += [added & found for found in _resembling(both, lacking)]
    counts = RowCounts(*(int(each.sum()) for each in flags))
    after = None
    if any(counts):
        concerned[concerned] = replaced
        joining = rows.without_column(written.filter(put), ABSENT)
        after = RowBlock.of_rows(rows.joined([every.filter(~concerned), joining]))
    record = RowBlock.of_rows(rows.joined([written, leaning]))
    counts = counts._replace(same=asked - counts.added - counts.corrected)
    return Merged(after, record, RowBlock.of_rows(old.filter(replaced)), counts)


def _resembling(both: Table, lacking: Flags) -> tuple[Flags, Flags]:
    """The new rows that may be `lacking` ones written another way, and those that lost a key so.

    A bare day may be any time of that day.
    """
    cut, has_key = len(lacking), rows.keyed(both)
    moments = rows.labels(both, [USER, AT])
    sides = 2 * rows.numbers(both, USER) + rows.numbers(both, TIMED)

    def like(some: Flags) -> Flags:
        at_once = np.isin(moments[cut:], moments[:cut][some])
        return at_once | np.isin(sides[cut:] ^ 1, sides[:cut][some])

    keyless = ~has_key[cut:] & like(lacking & has_key[:cut])  # Two keys tell their rows apart.
    return keyless | like(lacking & ~has_key[:cut]), keyless


def _takes_all(written: Table, stored: Table) -> bool:
    """As the undo of a day's only log does."""
    return (
        {*written.column_names} == {*stored.column_names, ABSENT}
        and bool(rows.filled(written, ABSENT).all())
        and written.select(stored.column_names).equals(stored)
    )


def _after_those_sent(old: Table, new: Table) -> Table:
    """Numbers each row without a key on from its equals that the API has sent."""
    content = rows.contents(rows.joined([old, new]))
    lowest = np.zeros(len(content), np.int32)
    np.minimum.at(lowest, content[: len(old)], rows.numbers(old, COPY))
    copies = rows.numbers(new, COPY)
    return rows.with_column(new, COPY, (lowest[content[len(old) :]] - copies) * (copies != 0))


def _beside_equals(old: Table, new: Table) -> tuple[Table, Table]:
    """A log's row may be stored already in another form: sent, or with or without a key.

    Returns the rows to write, and those that lean.
    """
    both, cut = rows.joined([old, new]), len(old)
    copies, has_key, put = rows.numbers(both, COPY), rows.keyed(both), ~rows.filled(both, ABSENT)
    if (copies > 0).all() or has_key.all():
        return new, new[:0]
    content, identity = rows.contents(both), rows.identities(both)
    is_old = np.arange(len(both)) < cut
    staying = is_old & ~np.isin(identity, identity[cut:])

    def equals(among: Flags) -> np.ndarray:
        return np.bincount(content[among], minlength=len(both))[content]

    asked = ~is_old & put & ~has_key
    unsent = equals(asked) - equals(staying & (copies < 0))
    known = np.isin(identity, identity[:cut])
    sent = asked & (copies > unsent)
    leans = asked & ~sent & ~known & (unsent - copies < equals(staying & has_key))
    leaning = new[:0]
    if leans.any():
        supports = np.flatnonzero(staying & has_key)
        supports = supports[np.argsort(content[supports], kind="stable")]
        own = supports[content[supports].searchsorted(content[leans]) + (unsent - copies)[leans]]
        leaning = new.filter(leans[cut:]).append_column(LEANS, both[KEY].take(own))
    # A row that now comes with a key takes the place of its equal without one, the last first.
    spare = np.flatnonzero(staying & ~has_key)
    spare = spare[np.argsort(-np.abs(copies[spare]), kind="stable")]
    fresh = ~is_old & put & has_key & ~known
    adopted = spare[rows.ordinals(content[spare]) <= equals(fresh)[spare]]
    return rows.joined([new.filter(~(sent | leans)[cut:]), as_absent(old.take(adopted))]), leaning


def _onto_stored_copies(old: Table, new: Table) -> Table:
    """An undo after deleting a property can leave copy 2 without copy 1. It is then the first."""
    had, copies = rows.numbers(old, COPY), rows.numbers(new, COPY).copy()
    if not (had > 1).any():
        return new
    theirs, ours = np.split(rows.contents(rows.joined([old, new])), [len(old)])
    stored = np.bincount(theirs[had > 0], minlength=len(old))
    asked = (copies > 0) & ~rows.filled(new, ABSENT)
    for content in np.unique(theirs[had > stored[theirs]]):
        taken = np.sort(had[(theirs == content) & (had > 0)])
        if (own := asked & (ours == content)).any():
            free = np.setdiff1d(np.arange(1, copies[own].max() + 1), taken)
            copies[own] = np.concatenate([taken, free])[copies[own] - 1]
    return rows.with_column(new, COPY, copies)


def as_absent(table: Table) -> Table:
    return rows.with_column(table, ABSENT, np.ones(len(table), np.bool_))


class Record(NamedTuple):
    """Of one change, in one block."""

    written: Bits
    before: Bits


def reverse(undone: Record, later: Sequence[Record]) -> tuple[Bits, dict[int, Record]]:
    """What to write so that it is as if never made, and by their index, later ones' new records.

    Where a later change wrote the same row, it is that change's undo which restores ours.
    """
    left, before = _split(rows.table_of(undone.written))[0], rows.table_of(undone.before)
    standing, handed = left[:0], {}  # The rows that leant on ours.
    for index, record in enumerate(later):
        if not len(left):
            break
        written, leaning = _split(rows.table_of(record.written))
        falling = among(_supports(leaning), _undone_by(left, before) if len(leaning) else left)
        fallen = leaning.filter(falling)
        # Whoever wrote the key again has taken the place of the row that leant on it.
        displaced = among(_supports(standing), written)
        written = rows.joined([written, _upright(fallen)])
        again = among(standing, written)
        overwritten = among(left, written)
        if not (overwritten.any() or again.any() or len(fallen)):
            continue
        taken, theirs = left.filter(overwritten), rows.table_of(record.before)
        ours, met = among(before, taken), _upright(standing.filter(displaced | again))
        absent = as_absent(_upright(standing.filter(displaced & ~again)))
        kept = [theirs.filter(~among(theirs, rows.joined([taken, met]))), before.filter(ours), met]
        recorded = record.written
        if len(fallen) or len(absent):
            recorded = RowBlock.of_rows(rows.joined([written, absent, leaning.filter(~falling)]))
        handed[index] = Record(recorded, RowBlock.of_rows(rows.joined(kept)))
        left, before = left.filter(~overwritten), before.filter(~ours)
        standing = rows.joined([standing.filter(~(displaced | again)), fallen])
    gone = as_absent(left.filter(~among(left, before)))
    return RowBlock.of_rows(rows.joined([before, gone, _upright(standing)])), handed


def _split(written: Table) -> tuple[Table, Table]:
    """A record's rows that were written, and those that lean."""
    if not (leans := rows.filled(written, LEANS)).any():
        return written, written[:0]
    return _upright(written.filter(~leans)), written.filter(leans)


def _upright(leaning: Table) -> Table:
    return rows.without_column(leaning, LEANS)


def _supports(leaning: Table) -> Table:
    """Rows with the identities of those that they lean on."""
    if not len(leaning):
        return leaning
    return rows.without_column(leaning, KEY).rename_columns({LEANS: KEY})


def _undone_by(written: Table, before: Table) -> Table:
    """Those that did not merely replace their equal."""
    both = rows.joined([written, before])
    pairs = rows.identities(both) * len(both) + rows.contents(both)
    return written.filter(~np.isin(pairs[: len(written)], pairs[len(written) :]))


def among(some: Table, others: Table) -> Flags:
    """For each of `some`, whether one of the others would take its place."""
    if not (len(some) and len(others)):
        return np.zeros(len(some), np.bool_)
    identity = rows.identities(rows.joined([some, others]))
    return np.isin(identity[: len(some)], identity[len(some) :])


def present(block: Bits) -> Bits:
    """The users of a write's rows that are not `absent`."""
    table = block.read([ABSENT]) if isinstance(block, RowBlock) else rows.table_of(block)
    return Bits.of(rows.numbers(table, USER)[~rows.filled(table, ABSENT)])
