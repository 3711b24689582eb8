"""The pass over a table's rows, whatever is made of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import quoted
from config.jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap
from tags.imports import faults
from tags.imports.closing_rows import ClosingRows
from tags.imports.faults import Fault
from tags.imports.id_cells import IdCells
from tags.imports.identity import Ids, Locate
from tags.imports.incomplete import Incomplete
from tags.imports.kinds.base import Column, Owners
from tags.imports.newcomers import Newcomers
from tags.imports.options import Mode
from tags.imports.rejects import Rejects
from tags.imports.report import Report
from tags.imports.rows import Batch, Table, mask
from tags.imports.spill import Spill
from tags.imports.waiting import Waiting

_REASONS_SHOWN = 5


class Scan:
    """With `spill` and `newcomers` the IDs are bound for the store: compared, and located last."""

    def __init__(
        self,
        table: Table,
        id_column: int,
        report: Report,
        progress: Progress,
        spill: Spill | None = None,
        rejects: Rejects | None = None,
        newcomers: Newcomers | None = None,
    ) -> None:
        self.table, self.report, self.options = table, report, report.options
        self._progress, self._waiting = progress, Waiting(spill) if spill else None
        self.spared = Bitmap()  # Users whom a rejected row names. They are not absent.
        self._rejects, self._newcomers = rejects, newcomers
        self.id_column, self._id_cells = id_column, IdCells(table, id_column)
        self._closing = ClosingRows(id_column, report)
        self._doubted, self._done = False, 0.0

    def survey(self) -> Iterator[Batch]:
        """A first look at the cells, without the rows that are rejected whatever they hold."""
        for batch in self._batches(until=0.2):
            if self.options.skip_bad_rows:
                bad = faults.reasons(self._row_checks(batch, Ids(batch, self.id_column)))
                batch = batch.without(list(bad))
            if len(batch):
                yield batch

    def run(
        self, columns: Sequence[Column], locate: Locate, incomplete: Incomplete | None = None
    ) -> Bitmap:
        """Give every accepted row to the columns, and return the users."""
        users, waiting = Bitmap(), self._waiting

        def take(owners: Owners) -> Bitmap:
            for column in columns:
                column.take(owners)
            return owners.users

        if self._rejects:
            self._rejects.begin_table(self.table, self.report, columns)
        for batch, ids in self._accepted(columns, incomplete):
            if waiting is not None and (waiting or ids.need_dictionary):
                waiting.add(batch, ids)
            else:
                users |= take(Owners(batch, ids.positions(locate)))
        for batch, positions in waiting.located(locate, self._ending) if waiting else ():
            for column in columns:
                column.check(batch)
            users |= take(Owners(batch, positions))
        return users

    def _ending(self, share: float) -> None:
        self._progress(self._done + (1 - self._done) * share)

    def _accepted(
        self, columns: Sequence[Column], incomplete: Incomplete | None
    ) -> Iterator[tuple[Batch, Ids]]:
        """Each batch comes with the columns' `check` just done."""
        for batch in self._batches(until=0.6):
            ids = Ids(batch, self.id_column)
            if (kept := _without_empty_rows(batch, ids)) is not batch:
                batch, ids = kept, Ids(kept, self.id_column)
            if not len(batch):
                continue
            self.report.rows += len(batch)
            if self._newcomers and (meant := self._newcomers.compare(ids)) is not None:
                batch = self._id_cells.respelled(batch, meant)
                ids = Ids(batch, self.id_column)
            rejected = self._judge(batch, ids, columns)
            if incomplete:
                incomplete.note(ids, rejected)
                rejected = incomplete.reasons(ids) | rejected
            if rejected:
                self._reject(batch, rejected)
                if not len(batch := batch.without(list(rejected))):
                    continue
                ids = Ids(batch, self.id_column)
                for column in columns:
                    column.check(batch)
            self._doubted = self._doubted or self._note_doubt(batch, ids)
            yield batch, ids

    def _judge(self, batch: Batch, ids: Ids, columns: Sequence[Column]) -> dict[int, str]:
        """The rows to reject, and why."""
        checks = [*self._row_checks(batch, ids), *(column.check(batch) for column in columns)]
        rejected: dict[int, str] = {}
        if self._newcomers and self.options.known_only:  # A stranger's other cells do not matter.
            unknown = self._newcomers.unknown(ids)
            unknown[list(faults.reasons(self._row_checks(batch, ids)))] = False
            reason = _("There is no user %s.")
            rows = np.flatnonzero(unknown)
            texts = batch.columns[self.id_column].take(rows).to_pylist()
            for row, text in zip(rows.tolist(), texts, strict=True):
                rejected[row] = reason % quoted(text.strip())
            self._newcomers.note_strangers(len(set(texts)))
            checks = [(fault for fault in check if not unknown[fault.row]) for check in checks]
        if self.options.skip_bad_rows:
            rejected |= faults.reasons(checks)
        else:
            faults.refuse_any(batch, checks, self.report)
        whole = self.options.retire_absent or self.options.mode == Mode.REPLACE
        if self._newcomers and rejected and whole:
            self.spared |= self._newcomers.users_at(ids, list(rejected))
        return rejected

    def _row_checks(self, batch: Batch, ids: Ids) -> list[Iterable[Fault]]:
        ambiguous = self._newcomers.faults(ids) if self._newcomers else ()
        of_ids = [
            ids.faults(),
            self._id_cells.faults(ids),
            self._id_cells.remarks(batch),
            ambiguous,
        ]
        return [*of_ids, self._closing.faults(batch), faults.surplus_cells(batch)]

    def _reject(self, batch: Batch, reasons: Mapping[int, str]) -> None:
        self.report.rejected += len(reasons)
        for row in sorted(reasons)[: _REASONS_SHOWN - len(self.report.rejections)]:
            self.report.rejections.append(faults.placed(batch, row, reasons[row]))
        if self._rejects:
            self._rejects.add(batch, reasons)

    def _batches(self, until: float) -> Iterator[Batch]:
        start = self._done
        batches = map(self._id_cells.cleaned, self.table.batches())
        for batch in batches if self.table.exact else self._closing.left_out(batches):
            yield batch
            self._done = start + (until - start) * batch.share
            self._progress(self._done)

    def _note_doubt(self, batch: Batch, ids: Ids) -> bool:
        if doubt := self._id_cells.doubtful(ids):
            self.report.note(
                _("IDs are taken exactly as written. Check those like %(id)s, on %(place)s.")
                % {"id": quoted(doubt[1]), "place": batch.place(doubt[0])}
            )
        return bool(doubt)


def _without_empty_rows(batch: Batch, ids: Ids) -> Batch:
    rows = ids.blank_rows()
    if not len(rows):
        return batch
    for column in batch.columns:
        rows = rows[mask(pc.equal(pc.utf8_trim_whitespace(column.take(rows)), ""))]
    kept = np.ones(len(batch), np.bool_)
    kept[rows] = False
    kept[list(batch.surplus)] = True
    return batch.only(kept)
