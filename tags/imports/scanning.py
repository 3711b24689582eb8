"""The pass over a table's rows, whatever is made of them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import quoted
from config.jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap
from tags.imports import faults
from tags.imports.identity import Ids, Locate
from tags.imports.kinds.base import Column, Owners
from tags.imports.report import Report
from tags.imports.rows import Batch, Table, mask


class Scan:
    def __init__(self, table: Table, report: Report, progress: Progress) -> None:
        self.table, self.report, self._progress = table, report, progress
        self._done = 0.0

    def survey(self) -> Iterator[Batch]:
        """A first look at the cells, which takes a part of the progress bar."""
        return self._batches(until=0.25)

    def run(self, id_column: int, columns: Sequence[Column], locate: Locate) -> Bitmap:
        """Give every row to the columns, and return the users."""
        users, doubted = Bitmap(), self.table.exact
        for batch in self._batches(until=0.9):
            ids = Ids(batch, id_column)
            if (kept := _without_empty_rows(batch, ids)) is not batch:
                batch, ids = kept, Ids(kept, id_column)
            if not len(batch):
                continue
            checks = [
                ids.faults(self.table.names[id_column], exact=self.table.exact),
                faults.surplus_cells(batch),
                *(column.check(batch) for column in columns),
            ]
            faults.refuse_any(batch, checks)
            doubted = doubted or self._note_doubt(batch, ids)
            owners = Owners(batch, id_column, ids.positions(locate))
            for column in columns:
                column.take(owners)
            users |= owners.users
            self.report.rows += len(batch)
        return users

    def _batches(self, until: float) -> Iterator[Batch]:
        start = self._done
        for batch in self.table.batches():
            yield batch
            self._done = start + (until - start) * batch.share
            self._progress(self._done)

    def _note_doubt(self, batch: Batch, ids: Ids) -> bool:
        if doubt := ids.doubtful():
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
