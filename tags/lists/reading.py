"""Reading a file's IDs as an import for one tag would, into tallies rather than the store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from config.jobs.running import Progress
from tags.bitmaps.bits import Integers
from tags.imports import bitmaps, planning, sources
from tags.imports.identity import FIRST_PROVISIONAL, without_provisional
from tags.imports.kinds.base import Owners
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.options import Options
from tags.imports.report import Report
from tags.imports.rows import Batch, Table
from tags.imports.scanning import Scan
from tags.lists import digits
from tags.lists.tallies import IntegerTally, TextTally
from tags.store import ids


class Reader(SkippedColumn):
    """It goes along with the importer's scan as a column does, to learn whose each row is."""

    def __init__(self, integers: IntegerTally, texts: TextTally, options: Options) -> None:
        super().__init__("", 0, replace(options, tag="list"))
        self._integers, self._texts = integers, texts
        self._located: Sequence[str] = ()

    def read(self, path: Path, name: str, report: Report, progress: Progress) -> None:
        report.options = self.options
        with sources.unpacked(path, name, self.options) as (path, name):
            sources.identify(path, name, self.options, report)
            if report.format in bitmaps.FORMATS:
                self._read_bitmap(path, report)
            else:
                self._read_table(path, report, progress)

    def _read_bitmap(self, path: Path, report: Report) -> None:
        [users] = bitmaps.read(path, self.options, report, self._once).values()
        self._integers.add_distinct(without_provisional(users))

    def _read_table(self, path: Path, report: Report, progress: Progress) -> None:
        table = sources.open_table(path, self.options, report)
        planning.describe(table, report)
        id_column = planning.id_column(table, self.options, report)
        if len(table.names) == 1 and table.sample:
            if (line := digits.read_plain(path, table.sample[0], self._integers.add)) is None:
                return
            if line > table.sample[0].line:
                table = _from_line(table, line)
        Scan(table, id_column, report, progress).run([self], self._locate)

    def take(self, owners: Owners) -> None:
        is_text = owners.positions >= FIRST_PROVISIONAL
        self._integers.add(owners.positions[~is_text])
        times = np.bincount(owners.positions[is_text] - FIRST_PROVISIONAL).tolist()
        self._texts.add((self._located[at], count) for at, count in enumerate(times) if count)

    def _locate(self, texts: Sequence[str]) -> Integers:
        """Positions that last only until `take`."""
        self._located = texts
        positions = FIRST_PROVISIONAL + np.arange(len(texts))
        for at, text in enumerate(texts):  # Tidying a cell may leave a plain integer.
            if (own := ids.own_position(text)) != ids.UNKNOWN:
                positions[at] = own
        return positions

    def _once(self, texts: Sequence[str]) -> Integers:
        self._texts.add((text, 1) for text in texts)
        return np.full(len(texts), FIRST_PROVISIONAL)


def _from_line(table: Table, line: int) -> Table:
    def batches() -> Iterator[Batch]:
        return (batch.only(batch.lines >= line) for batch in table.batches())

    return replace(table, batches=batches)
