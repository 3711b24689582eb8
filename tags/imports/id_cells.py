"""What a file's ID cells mean: `="0123"` is 0123, `NULL` is nobody, and `Total` ends the table.

A cell that is exactly some user's ID is always that user, or an export would not read back.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports.closing_rows import TOTAL
from tags.imports.faults import Fault, rows_holding
from tags.imports.identity import NO_ID, Ids
from tags.imports.rows import GUARD, Batch, Mask, Table, mask, without_formulas
from tags.imports.spellings.ways import matching
from tags.lookalikes import exact_users
from tags.store.spellings import BLANKS, DECIMAL, QUOTED, WHOLE

# The second is a float with more digits than one can hold.
_ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d+$|^(9\d{15}|[1-9]\d{16,})\.0$"
# Any of these may be an ID, but not among whole numbers.
_STRAY = rf"{TOTAL}|^NA$|^\d{{1,3}}(,\d{{3}})+$|[,;]$|^\d+[,; ]+\pL|^[-=+]{{3}}|^#\s|^```"
_SENTENCE = r"\pL\S* +\S+ +\S|\pL(: |：)"
_CODED = "[0-9@]"
_MAYBE_A_NAME = re.compile("(?!sub|grand)[a-z]+", re.IGNORECASE)
_DOUBTFUL = rf"{_STRAY}|^\d+\.0+$|^['`]\d+$"
_MAYBE_WRAPPED = f'^="|{QUOTED}|{DECIMAL}'


class IdCells:
    def __init__(self, table: Table, column: int) -> None:
        self._table, self._column = table, column
        self._header = table.names[column]
        self._uniform: dict[str, bool] = {}

    def cleaned(self, batch: Batch) -> Batch:
        written = batch.columns[self._column]
        if pc.all(pc.ascii_is_decimal(written)).as_py():
            return batch
        cells = pc.utf8_trim(written, BLANKS)
        if not self._table.exact and matching(cells, _MAYBE_WRAPPED).any():
            cells = pc.utf8_trim(self._unwrapped(cells, guarded=batch.guarded), BLANKS)
        spaceless = pc.utf8_trim_whitespace(written)
        if not len(changed := spaceless.filter(pc.not_equal(cells, spaceless)).unique()):
            return batch
        users = pa.array(exact_users(changed.to_pylist()), pa.string())
        return self._replaced(batch, pc.if_else(pc.is_in(spaceless, users), spaceless, cells))

    def respelled(self, batch: Batch, ids: pa.Array) -> Batch:
        """With these IDs in place of the rows' own."""
        guard = r"'\1" if batch.guarded else r"\1"
        return self._replaced(batch, pc.replace_substring_regex(ids, r"^('+[=+\-@])", guard))

    def _replaced(self, batch: Batch, cells: pa.Array) -> Batch:
        columns = [cells if at == self._column else each for at, each in enumerate(batch.columns)]
        return replace(batch, columns=columns)

    def faults(self, ids: Ids) -> Iterable[Fault]:
        """Cells that are valid as IDs, but are plainly not meant as one."""
        if self._table.exact or not ids.need_dictionary:
            return
        reasons = {}
        suspect = matching(ids.texts, f"{NO_ID}|{_ROUNDED}|{_STRAY}")
        suspect |= mask(pc.equal(ids.texts, self._header)) & bool(self._header)
        texts = self._strangers(ids, suspect)
        cells = pa.array(texts.values(), pa.string())
        kinds = zip(matching(cells, NO_ID), matching(cells, _ROUNDED), strict=True)
        for (code, text), (nobody, rounded) in zip(texts.items(), kinds, strict=True):
            if text == self._header:
                reasons[code] = _("The header %s comes again. Remove this row.")
            elif nobody:
                reasons[code] = _("%s stands for a missing ID. Fill it in or leave it out.")
            elif rounded:
                reasons[code] = _(
                    "A spreadsheet has rounded the ID %s. Format the column as text, and fill it in"
                    " again from the source."
                )
            elif re.match(TOTAL, text) and (
                not _MAYBE_A_NAME.fullmatch(text) or self._all_are(_CODED)
            ):
                reasons[code] = _("%s labels a row of totals, and is no ID. Remove this row.")
            elif self._numeric:
                reasons[code] = _("The other IDs are whole numbers, and %s is not. Correct it.")
        worded = {code: reason % quoted(texts[code]) for code, reason in reasons.items()}
        for fault in rows_holding(ids.codes, worded):
            yield fault._replace(row=int(ids.rows[fault.row]))

    def remarks(self, batch: Batch) -> Iterable[Fault]:
        reason = _("%s is alone on its line, and reads like a remark. Remove this row.")
        for row in np.flatnonzero(self._remarks(batch)).tolist():
            if not exact_users([text := batch.text(self._column, row)]):
                yield Fault(row, reason % quoted(text))

    def _remarks(self, batch: Batch) -> Mask:
        """Sentences below a table whose IDs have no spaces, such as "Generated on 1 March"."""
        cells = batch.columns[self._column]
        if len(batch.columns) == 1 or pc.all(pc.ascii_is_decimal(cells)).as_py() or self._spaced:
            return np.zeros(len(batch), np.bool_)
        found = matching(cells, _SENTENCE)
        for at, column in enumerate(batch.columns) if found.any() else ():
            if at != self._column:
                found &= mask(pc.equal(pc.utf8_trim_whitespace(column), ""))
        return found

    @cached_property
    def _spaced(self) -> bool:
        rows = [row.cells for row in self._table.sample if len(row.filled) > 1]
        return not rows or any(
            " " in "".join(r[self._column : self._column + 1]).strip() for r in rows
        )

    def doubtful(self, ids: Ids) -> tuple[int, str] | None:
        """The first row whose ID is taken as written, in a column that does not settle it."""
        if self._table.exact:
            return None
        for code, text in self._strangers(ids, matching(ids.texts, _DOUBTFUL)).items():
            return int(ids.rows[np.argmax(ids.codes == code)]), text
        return None

    def _unwrapped(self, cells: pa.Array, *, guarded: bool) -> pa.Array:
        cells = without_formulas(cells)
        if matching(cells, QUOTED).any() and self._all_are(QUOTED):
            bare = pc.replace_substring_regex(cells, QUOTED, r"\1")
            return pc.if_else(
                matching(cells, GUARD) & guarded, cells, bare
            )  # `Cells` takes that off.
        if matching(cells, DECIMAL).any() and self._numeric:
            bare = pc.replace_substring_regex(cells, DECIMAL, r"\1")
            return pc.if_else(matching(cells, _ROUNDED), cells, bare)
        return cells

    @cached_property
    def _numeric(self) -> bool:
        return self._all_are(f"{WHOLE}|{_ROUNDED}")

    def _all_are(self, pattern: str) -> bool:
        """Whether the whole column is written so, but for the cells that are no IDs."""
        if pattern not in self._uniform:
            allowed = f"{pattern}|^$|{NO_ID}|{_STRAY}"
            self._uniform[pattern] = all(
                (matching(cells, allowed) | mask(pc.equal(cells, self._header))).all()
                for cells in self._whole_column()
            )
        return self._uniform[pattern]

    def _whole_column(self) -> Iterator[pa.Array]:
        for batch in self._table.batches():
            cells = batch.columns[self._column].filter(~self._remarks(batch))
            yield without_formulas(pc.utf8_trim(cells, BLANKS))

    def _strangers(self, ids: Ids, wanted: Mask) -> dict[int, str]:
        codes = np.flatnonzero(wanted)
        texts = ids.texts.take(codes).to_pylist()
        users = exact_users(texts)
        return {c: text for c, text in zip(codes.tolist(), texts, strict=True) if text not in users}
