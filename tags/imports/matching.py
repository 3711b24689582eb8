"""The scan of a table whose rows name users by a text attribute, such as their address."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.database import batches_by_size, reading
from core.errors import TooLarge, quoted
from core.scratch import Spill
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.formats import Locate
from tags.formats.headers import NO_ID
from tags.formats.source import Problem
from tags.formats.table import Batch, mask
from tags.imports import match_signs, remedies
from tags.imports.columns.base import Fault, Owners
from tags.imports.columns.cells import matching
from tags.imports.id_cells import ROUNDED
from tags.imports.integer_ids import IntegerIds
from tags.imports.options import Options
from tags.imports.reports import Counts
from tags.imports.scanning import LOCATED, Scan, fallen_together, surplus_cells
from tags.query.program import ALL_USERS, Source
from tags.query.tree import Everyone
from tags.segments import audiences
from tags.store import chunks
from tags.store.drafts import NOBODY, Draft
from tags.users import lookup, near_values
from tags.users.lookup import Matches

# Each search may read every block of the attribute, so many rows wait for one.
_BYTES_AT_ONCE = 48 << 20
_BYTES_PER_ROW = 16  # Beside its cells.
MAX_SHARED = 5_000_000  # How many more users than rows a batch may come to.


class MatchScan(Scan):
    """Gives a row to every user who has its value, and leaves out the rows that match nobody."""

    _unmatched = _repeats = _retired = 0

    @property
    def counts(self) -> Counts:
        counts, notes = super().counts, []
        if self._unmatched == counts.rows:
            note = _("No row matches a user’s %s. Check the column and the attribute.")
            notes.append(note % quoted(self._options.match_attribute))
        if self._retired:
            note = _("Retired users who match, and stay retired: %s.")
            notes.append(note % f"{self._retired:,}")
        notes += counts.notes
        return replace(counts, unmatched=self._unmatched, repeats=self._repeats, notes=notes)

    def run(self, locate: Locate, integers: IntegerIds, spill: Spill) -> Bitmap:
        users, firsts = Bitmap(), Bitmap()
        for batch, found in self._accepted():
            users |= found.users()
            firsts |= Bitmap.of(found.firsts())
            self._repeats += len(batch)
            if self._columns:
                rows, positions = self._pairs(batch, found)
                self._check_again(batch := _repeated(batch, rows))
                owners = Owners(batch, positions)
                for column in self._columns:
                    column.take(owners)
        self._repeats -= len(firsts)
        self._retired = len(users - audiences.members(Everyone(), users))
        return users

    def _accepted(self) -> Iterator[tuple[Batch, Matches]]:
        """Only rows that match someone. The other cells of the rest do not matter."""
        for batch, values, found in self._searched():
            self._read += len(batch)
            nobody = found.counts == 0
            checks = [self._rounded(values, nobody), surplus_cells(batch)]
            for column in self._columns:
                checks.append(fault for fault in column.check(batch) if not nobody[fault.row])
            rejected = self._bad_rows(batch, checks)
            rejected = self._of_same_users(rejected, found) | rejected
            if self._options.is_whole:
                self.spared |= found.of(np.array(list(rejected), np.int64)).users()
            kept = ~nobody
            kept[list(rejected)] = nobody[list(rejected)] = False
            self._unmatched += int(nobody.sum())
            self._reject(batch, rejected, self._why_unmatched(values, nobody))
            if kept.any():
                yield batch if kept.all() else batch.only(kept), found.of(kept)

    def _searched(self) -> Iterator[tuple[Batch, pa.Array, Matches]]:
        attribute = lookup.attribute_named(self._options.match_attribute)
        suppressing = match_signs.writes_suppression(self._layout)
        search = near_values.Search(attribute, self._options.lookalikes, suppressing=suppressing)
        batches = filter(len, map(self._filled, self._rows.batches(until=LOCATED)))
        for some in batches_by_size(batches, _size, _BYTES_AT_ONCE):
            values = list(map(self._values, some))
            found, start = search.matches(pa.concat_arrays(values)), 0
            for batch, own in zip(some, values, strict=True):
                yield batch, own, found.of(slice(start, start := start + len(batch)))
        if question := search.question():
            raise Problem(question, remedies.LOOKALIKES)

    def _filled(self, batch: Batch) -> Batch:
        blank = pc.equal(pc.utf8_trim_whitespace(batch.columns[self._rows.id_column]), "")
        return batch.only(batch.filled_rows()) if blank.true_count else batch

    def _values(self, batch: Batch) -> pa.Array:
        """`N/A` is blank, or it would match all who were stored with it."""
        cells = batch.cells(self._rows.id_column)
        return pc.if_else(matching(cells.distinct, NO_ID), "", cells.distinct).take(cells.codes)

    def _rounded(self, values: pa.Array, nobody: np.ndarray) -> Iterable[Fault]:
        """Such a row would have matched someone, so it is not merely unmatched."""
        reason = _(
            "A spreadsheet has rounded %s. Format the column as text, and fill it in again from the"
            " source."
        )
        for row in np.flatnonzero(nobody)[matching(values.filter(nobody), ROUNDED)].tolist():
            yield Fault(row, reason % quoted(values[row].as_py()))

    def _of_same_users(self, rejected: dict[int, str], found: Matches) -> dict[int, str]:
        """Where a user's rows stand or fall together. A value is known by its first user."""
        if self._incomplete is None:
            return {}
        rows = np.flatnonzero(found.counts)
        firsts = found.of(rows).firsts()
        self.incomplete.update(map(str, firsts[np.isin(rows, list(rejected))].tolist()))
        falling = rows[np.isin(firsts, list(map(int, self._incomplete)))]
        return dict.fromkeys(falling.tolist(), fallen_together())

    def _why_unmatched(self, values: pa.Array, nobody: np.ndarray) -> dict[int, str]:
        if not self._rejects:
            return {}
        name, blank = quoted(self._options.match_attribute), mask(pc.equal(values, ""))
        reasons = _("No user has this %s.") % name, _("The row has no %s to match.") % name
        rows = np.flatnonzero(nobody)
        return dict(zip(rows.tolist(), map(reasons.__getitem__, blank[rows].tolist()), strict=True))

    def _pairs(self, batch: Batch, found: Matches) -> tuple[Integers, Integers]:
        if found.counts.sum() - len(batch) > MAX_SHARED:
            row = int(found.counts.argmax())
            cause = _(
                "On %(place)s: %(value)s matches %(count)s users, and such rows come to too many."
                " Match by an attribute that tells users apart."
            )
            value, count = batch.text(self._rows.id_column, row), f"{found.counts[row]:,}"
            raise TooLarge(
                cause % {"place": batch.place(row), "value": quoted(value), "count": count}
            )
        return found.pairs()


def name_no_newcomers(draft: Draft, options: Options) -> None:
    """Naming would bring back a retired user, whom an opt-out must reach and leave retired."""
    if not options.retire_absent:
        draft.named = NOBODY
        return
    with reading():
        attribute, users = lookup.attribute_named(options.match_attribute), chunks.bitmap(ALL_USERS)
        lacking = users - chunks.bitmap(Source(attribute.pk))
    if lacking:
        cause = _("Users who have no %(name)s cannot be in this file, and would retire: %(count)s.")
        details = {"name": quoted(attribute.name), "count": f"{len(lacking):,}"}
        raise Problem(cause % details, remedies.RETIRE)
    draft.named &= users


def _size(batch: Batch) -> int:
    return sum(column.nbytes for column in batch.columns) + _BYTES_PER_ROW * len(batch)


def _repeated(batch: Batch, rows: Integers) -> Batch:
    """Each row once for each of its users."""
    if len(rows) == len(batch):
        return batch
    columns = [column.take(rows) for column in batch.columns]
    fractions = {at: flags[rows] for at, flags in batch.fractions.items()}
    return replace(batch, columns=columns, lines=batch.lines[rows], fractions=fractions)
