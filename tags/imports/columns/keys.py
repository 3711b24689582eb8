"""A log's column of keys, such as order numbers. A key counts once in an event."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.bitmaps import rows
from tags.bitmaps.bitmap import stable_order
from tags.bitmaps.bits import Integers
from tags.events.recording import clean_key
from tags.formats.source import Problem
from tags.formats.table import Batch, mask
from tags.imports import remedies
from tags.imports.columns.base import Comparing, Fault, Heading, ImportContext, Written
from tags.imports.columns.cells import among, matching, may_be_blank, without_nulls
from tags.imports.columns.codes import rounded, undressed
from tags.imports.disk_sort import TableLedger
from tags.imports.options import Repeats
from tags.query import text_keys
from tags.store.occurrence_keys import MAX_LENGTH

_GROUP = TableLedger.GROUP
_BLOCK, _EVENT, _PLACE = "block", "event", "place"
_UNFIT = rf"[\x00-\x1f\x7f-\x{{9f}}]|^.{{{MAX_LENGTH + 1}}}"


class KeyColumn(Comparing):
    """Rows with a key wait here, sorted by its hash, until it is known which of them count."""

    remedy = remedies.REPEATED_KEYS

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self._waiting = TableLedger(context.spill)
        self._held = self._repeated = 0

    def check(self, batch: Batch) -> Iterable[Fault]:
        texts = undressed(batch.texts(self.index))
        blank = among(texts, may_be_blank(texts), lambda some: mask(_is_null(some)))
        self._keys = pc.if_else(blank | mask(pc.equal(texts, "")), None, texts)
        reasons = {} if self.heading.is_text else rounded(texts)
        for row in np.flatnonzero(matching(texts, _UNFIT)).tolist():
            try:
                clean_key(texts[row].as_py())
            except Refusal as refusal:
                reasons[row] = str(refusal)
        return [Fault(row, reasons[row]) for row in sorted(reasons)]

    def hold(self, batch: Batch, events: Integers, table: pa.Table) -> pa.Table:
        """Keeps those of the rows just checked that have a key, and returns the others."""
        keyed = mask(self._keys.is_valid())
        more = {rows.KEY: self._keys, _EVENT: events.astype(np.int32), _PLACE: self.places(batch)}
        own = table.rename_columns({_GROUP: _BLOCK})
        own = pa.table(dict(zip(own.column_names, own.columns, strict=True)) | more)
        own = own if keyed.all() else own.filter(keyed)
        own = rows.with_column(own, _GROUP, text_keys.hashes(self._keys.drop_null()))
        if not (self._held or self.options.skip_bad_rows):
            self._superseded(own)  # A column that holds no keys shows so at once.
        self._held += len(own)
        self._waiting.add(own)
        return table.filter(~keyed)

    def released(self) -> Iterator[pa.Table]:
        """The rows that were held, with only the last of each key."""
        for table in self._waiting.ranges():
            if len(gone := self._superseded(table)):
                places, kept = rows.numbers(table, _PLACE), np.ones(len(table), np.bool_)
                kept[gone] = False
                self.context.superseded.append(np.setdiff1d(places[gone], places[kept]))
                self._repeated += len(gone)
                table = table.filter(kept)
            yield table.drop_columns([_GROUP, _EVENT, _PLACE]).rename_columns({_BLOCK: _GROUP})

    def _superseded(self, table: pa.Table) -> Integers:
        """The rows whose key a later one has too."""
        order = stable_order(hashes := rows.numbers(table, _GROUP))
        alike = np.diff(hashes[order]) == 0
        if not alike.any():
            return order[:0]
        doubtful = order[np.append(alike, False) | np.append(False, alike)]
        keys = rows.labels(some := table.take(doubtful), [_EVENT, rows.KEY])
        order = stable_order(keys)
        firsts = np.diff(keys[order], prepend=-1) != 0
        if self.options.repeats != Repeats.LAST:
            contents = rows.labels(some, set(some.column_names) - {_PLACE, rows.TIMED})
            found = np.stack([rows.numbers(some, _PLACE), contents])
            self._compare(found[:, order], np.flatnonzero(firsts))
        if self._differing and not self.options.skip_bad_rows:
            raise Problem(self.first_conflict, self.remedy)
        return doubtful[order][:-1][~firsts[1:]]

    def differs(self, row: list[int], other: list[int]) -> str:
        why = _("The column %(name)s has the same key as on %(place)s, but the rows differ.")
        return why % {"name": quoted(self.name), "place": self.place(other[0])}

    def outcome(self) -> Written:
        """Once all is released."""
        note = _("Rows whose key comes again further down, and that do not count: %s.")
        return Written([note % f"{self._repeated:,}"] if self._repeated else (), self.conflicts())


def _is_null(texts: pa.Array) -> pa.Array:
    return pc.equal(without_nulls(texts), "")
