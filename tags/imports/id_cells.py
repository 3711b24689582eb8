"""What a file's ID cells mean: `="0123"` is 0123, `NULL` is nobody, and `Total` ends the table.

A cell that is exactly some user's ID is always that user, or an export would not read back.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.bitmaps.bits import Integers
from tags.formats.headers import NO_ID
from tags.formats.table import (
    GUARD,
    Batch,
    Cells,
    Mask,
    Table,
    filled_cells,
    mask,
    without_formulas,
)
from tags.imports.columns.base import Fault, rows_holding
from tags.imports.columns.cells import matching
from tags.models import FIRST_DICTIONARY_POSITION
from tags.store import integers
from tags.store.ids import MAX_LENGTH, UNKNOWN, clean_id, find
from tags.store.match_keys import BLANKS, DECIMAL, QUOTED, WHOLE, trimmed
from tags.users.lookalikes import exact_users

_LEAST = np.array([0, 0, *(10**n for n in range(1, 10))])  # With no leading zero, by length.
_UNFIT = rf"^$|[\x00-\x1f\x7f-\x{{9f}}]|^.{{{MAX_LENGTH + 1}}}"
_TOTAL_WORDS = (
    "(?:grand |sub-?)?totals?|sum|average|totale|totaal|totalt|total g[eé]n[eé]ral|total geral"
    "|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?|razem|suma|итого?|общий итог|всего|합계|총계"
    "|[合总總小共] ?[计計](?:金[额額]|人数)?|总和|汇总|平均值?|总(?:数|人数|笔数|金额|交易单数)|Σ"
    "|totals? (?:result|amount|count|all|users|customers|members|records|rows)|grandtotal"
    "|overall(?: total)?|summe gesamt|insgesamt|subtotaal|sous-total|toplam|celkem|yhteensä"
)
# A count may follow: "Total: 3", "Total (3 users)" or "合计3人".
_COUNT = r"(?: *[:：(（] *| +)[0-9][0-9,.]*(?: ?[a-z人条个笔]+)?[)）]?|[0-9]+[人条个笔]"
_TOTAL = (
    rf"(?i:^(?:\*\*)?(?:(?:{_TOTAL_WORDS})(?: ?[:：]| ?\([^()]*\)|{_COUNT})?"
    r"|共 ?[0-9]+ ?[人条个行笔](?:记录)?)(?:\*\*)?$)"
)
_LABEL = re.compile(_TOTAL)
_REMARK = re.compile(r"[^\W\d].*(?: |[:：])")  # Such as "Generated on 1 March".
_MOST_CLOSING = 20  # Rows.
# The second is a float with more digits than one can hold.
ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d+$|^(9\d{15}|[1-9]\d{16,})\.0$"
_NUMERIC = f"{WHOLE}|{ROUNDED}"
# Any of these may be an ID, but not among whole numbers.
_STRAY = rf"{_TOTAL}|^NA$|^\d{{1,3}}(,\d{{3}})+$|[,;]$|^\d+[,; ]+\pL|^[-=+]{{3}}|^#\s|^```"
_SENTENCE = r"\pL\S* +\S+ +\S|\pL(: |：)"
_CONTROL_SPACES = "\x1c\x1d\x1e\x1f"  # Arrow trims these, which are not among the BLANKS.
_CODED = "[0-9@]"
_NAME_LIKE = re.compile("(?!sub|grand)[a-z]+", re.IGNORECASE)
_DOUBTFUL = rf"{_STRAY}|^\d+\.0+$|^['`]\d+$"
_SUSPECT = f"{NO_ID}|{ROUNDED}|{_STRAY}"
_UNUSUAL = (_UNFIT, _SUSPECT, _DOUBTFUL)
_MAYBE_WRAPPED = f'^="|{QUOTED}|{DECIMAL}'


class Ids:
    """A batch's ID cells. Plain integers never become Python objects."""

    def __init__(self, batch: Batch, column: int) -> None:
        cells = batch.columns[column]
        self.numbers = _numbers(cells)  # Each row's plain integer below 2^32, or UNKNOWN.
        if (self.numbers == UNKNOWN).any():
            self.numbers = _numbers(pc.utf8_trim_whitespace(cells))
        self.rows = np.flatnonzero(self.numbers == UNKNOWN)
        cells = cells if len(self.rows) == len(cells) else cells.take(self.rows)
        others = Cells(cells, guarded=batch.guarded)
        # The other IDs, and which of them is in each of `rows`.
        self.texts, self.codes = others.distinct, others.codes

    def faults(self) -> Iterable[Fault]:
        reasons = {}
        for code in np.flatnonzero(self._unfit).tolist():
            try:
                clean_id(text := self.texts[code].as_py())
            except Refusal as refusal:
                reasons[code] = str(refusal)
            else:  # Python trims a few control characters that Arrow leaves.
                reasons[code] = _("The ID %s holds a control character. Remove it.") % quoted(text)
        yield from self.faults_for(reasons)

    def faults_for(self, reasons: dict[int, str]) -> Iterator[Fault]:
        """One for each row that has one of these `texts`, given by number."""
        for fault in rows_holding(self.codes, reasons):
            yield fault._replace(row=int(self.rows[fault.row]))

    def written(self, rows: Mask | list[int] | slice = slice(None)) -> pa.Array:
        """The IDs of some rows, or of all, as text."""
        codes = np.zeros(len(self.numbers), np.int64)
        codes[self.rows] = self.codes + 1
        others = pa.concat_arrays([pa.nulls(1, pa.string()), self.texts]).take(codes[rows])
        return pc.coalesce(others, pa.array(self.numbers[rows]).cast(pa.string()))

    def valid_texts(self, rows: list[int] | None = None) -> pa.Array:
        """Of all rows, or of some."""
        wanted = ~self._unfit
        if rows is not None:
            wanted &= np.isin(np.arange(len(wanted)), self.codes[np.isin(self.rows, rows)])
        return self.texts.filter(wanted)

    @cached_property
    def found(self) -> Integers:
        """Each row's position, if it has one already."""
        known = np.full(len(self.texts), UNKNOWN)
        known[~self._unfit] = find(self.valid_texts().to_pylist())
        positions = self.numbers.copy()
        plain = positions != UNKNOWN
        positions[plain] = integers.find(positions[plain])
        positions[self.rows] = known[self.codes]
        return positions

    def unusual(self, pattern: str) -> Mask:
        """Which `texts` match one of the `_UNUSUAL` patterns. One search for all rules most out."""
        assert pattern in _UNUSUAL
        found = self._any_unusual.copy()
        if found.any():
            found[self._any_unusual] = matching(self.texts.filter(self._any_unusual), pattern)
        return found

    @cached_property
    def _any_unusual(self) -> Mask:
        if not len(self.texts):  # The pattern takes long to compile.
            return np.zeros(0, np.bool_)
        return matching(self.texts, "|".join(_UNUSUAL))

    @cached_property
    def _unfit(self) -> Mask:
        return self.unusual(_UNFIT)


def _numbers(column: pa.Array) -> Integers:
    lengths = pc.binary_length(column).to_numpy()
    digits = mask(pc.ascii_is_decimal(column)) & (lengths <= 10)
    if not digits.any():
        return np.full(len(column), UNKNOWN)
    if not digits.all():
        column, lengths = pc.if_else(digits, column, "0"), np.where(digits, lengths, 1)
    numbers = pc.cast(column, pa.int64()).to_numpy()
    plain = digits & (numbers >= _LEAST[lengths]) & (numbers < FIRST_DICTIONARY_POSITION)
    return np.where(plain, numbers, UNKNOWN)


def _may_hold(cells: pa.Array, characters: str) -> bool:
    """False only if no cell has any of them. It is far quicker than a pattern."""
    data = bytes(cells.buffers()[2] or b"")
    return any(character.encode()[0] in data for character in characters)


class IdCells:
    """The ID column as a whole, since what a cell means depends on how the others are written."""

    def __init__(self, table: Table, column: int) -> None:
        self._table, self._column = table, column
        self._header = table.names[column]
        self._uniform: dict[str, bool] = {}
        if table.types and (held := table.types[column]) is not None and pa.types.is_nested(held):
            cause = _("The column %s holds lists, not IDs. Give each user a row of their own.")
            raise Refusal(cause % quoted(self._header))

    def cleaned(self, batch: Batch) -> Batch:
        written = batch.columns[self._column]
        if pc.all(pc.ascii_is_decimal(written)).as_py():
            return batch
        cells = pc.utf8_trim(written, BLANKS)
        wrappable = not self._table.exact and _may_hold(cells, "'`\".,")
        if wrappable and matching(cells, _MAYBE_WRAPPED).any():
            cells = pc.utf8_trim(self._unwrapped(cells, guarded=batch.guarded), BLANKS)
        if cells.equals(written) and not _may_hold(cells, _CONTROL_SPACES):
            return batch
        spaceless = pc.utf8_trim_whitespace(written)
        if not len(changed := spaceless.filter(pc.not_equal(cells, spaceless)).unique()):
            return batch
        users = pa.array(exact_users(changed.to_pylist()), pa.string())
        return batch.replaced(
            self._column, pc.if_else(pc.is_in(spaceless, users), spaceless, cells)
        )

    def respelled(self, batch: Batch, ids: pa.Array) -> Batch:
        """With these IDs in place of the rows' own."""
        guard = r"'\1" if batch.guarded else r"\1"
        return batch.replaced(self._column, pc.replace_substring_regex(ids, r"^('+[=+\-@])", guard))

    def faults(self, ids: Ids) -> Iterable[Fault]:
        """Cells that are valid as IDs, but are plainly not meant as one."""
        if self._table.exact or not len(ids.texts):
            return
        reasons = {}
        suspect = ids.unusual(_SUSPECT)
        suspect |= mask(pc.equal(ids.texts, self._header)) & bool(self._header)
        texts = self._strangers(ids, suspect)
        cells = pa.array(texts.values(), pa.string())
        kinds = zip(matching(cells, NO_ID), matching(cells, ROUNDED), strict=True)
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
            elif _LABEL.match(text) and (not _NAME_LIKE.fullmatch(text) or self._all_are(_CODED)):
                reasons[code] = _("%s labels a row of totals, and is no ID. Remove this row.")
            elif self._all_are(_NUMERIC):
                reasons[code] = _("The other IDs are whole numbers, and %s is not. Correct it.")
        yield from ids.faults_for({at: why % quoted(texts[at]) for at, why in reasons.items()})

    def remarks(self, batch: Batch) -> Iterable[Fault]:
        reason = _("%s is alone on its line, and reads like a remark. Remove this row.")
        for row in np.flatnonzero(self._remarks(batch)).tolist():
            if not exact_users([text := batch.text(self._column, row)]):
                yield Fault(row, reason % quoted(text))

    def _remarks(self, batch: Batch) -> Mask:
        """Sentences below a table whose IDs have no spaces, such as "Generated on 1 March"."""
        cells = batch.columns[self._column]
        if len(batch.columns) == 1 or not _may_hold(cells, " ：") or self._spaced:
            return np.zeros(len(batch), np.bool_)
        found = matching(cells, _SENTENCE)
        for at, column in enumerate(batch.columns) if found.any() else ():
            if at != self._column:
                found &= mask(pc.equal(pc.utf8_trim_whitespace(column), ""))
        return found

    @cached_property
    def _spaced(self) -> bool:
        rows = [row for row in self._table.sample if len(row.filled) > 1]
        return not rows or any(" " in cell for cell in filled_cells(rows, self._column))

    def doubt(self, batch: Batch, ids: Ids) -> str:
        """A note on the first ID that is taken as written, in a column that does not settle it."""
        if self._table.exact:
            return ""
        for code, text in self._strangers(ids, ids.unusual(_DOUBTFUL)).items():
            note = _("IDs are taken exactly as written. Check those like %(id)s, on %(place)s.")
            row = int(ids.rows[np.argmax(ids.codes == code)])
            return note % {"id": quoted(text), "place": batch.place(row)}
        return ""

    def _unwrapped(self, cells: pa.Array, *, guarded: bool) -> pa.Array:
        cells = without_formulas(cells)
        if matching(cells, QUOTED).any() and self._all_are(QUOTED):
            bare = pc.replace_substring_regex(cells, QUOTED, r"\1")
            # `Cells` takes the guard off.
            return pc.if_else(matching(cells, GUARD) & guarded, cells, bare)
        if matching(cells, DECIMAL).any() and self._all_are(_NUMERIC):
            bare = pc.replace_substring_regex(cells, DECIMAL, r"\1")
            return pc.if_else(matching(cells, ROUNDED), cells, bare)
        return cells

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


class ClosingRows:
    """The rows of totals with which a report ends. They are nobody's."""

    def __init__(self, id_column: int, date_column: int | None) -> None:
        self._id_column, self._date_column = id_column, date_column
        self.notes: list[str] = []  # One for each row that the latest pass left out.
        self._unsure: dict[tuple[str, int], str] = {}  # Labels, by sheet and line.

    def left_out(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        held: list[Batch] = []  # Totals, unless more rows follow on their sheet.
        last, self.notes = None, []
        for batch in batches:
            if held and held[0].sheet != batch.sheet:
                self._note(held)
            end = self._end(batch, after_totals=bool(held))
            if end:
                yield from (*([last] if last else ()), *held)
                held.clear()
                last = batch if end == len(batch) else batch.only(np.arange(len(batch)) < end)
                if not self._label(last, end - 1):
                    yield last
                    last = None
            if end < len(batch):
                held.append(batch.only(np.arange(len(batch)) >= end))
        self._note(held)
        if last:
            self._doubt(last)
            yield last

    def faults(self, batch: Batch) -> Iterable[Fault]:
        if label := len(batch) and self._unsure.get((batch.sheet, int(batch.lines[-1]))):
            reason = _(
                "The last row is labelled %s, but has an ID. Remove it if it holds totals, or move"
                " it up if it is a user's."
            )
            yield Fault(len(batch) - 1, reason % quoted(label))

    def _end(self, batch: Batch, *, after_totals: bool) -> int:
        """How many rows come before the closing ones: totals, and any remarks below those."""
        end, last = len(batch), len(batch) - 1
        if not end or self._is_data(batch, last):
            return end
        closing = True  # No remark has been passed since the last row of totals.
        for below, row in enumerate(np.flatnonzero(batch.filled_rows())[::-1].tolist()):
            if below == _MOST_CLOSING or self._is_data(batch, row):
                return row + 1 if closing else end
            if self._is_total(batch, row):
                end, closing = row, True
            elif closing:
                end, closing = row + 1, False
        return 0 if closing or after_totals else end

    def _is_data(self, batch: Batch, row: int) -> bool:
        """Whether it names a user, as neither totals nor a remark alone on its line do."""
        if self._is_total(batch, row) or not (cell := batch.text(self._id_column, row)):
            return False
        alone = len(batch.columns) > 1 and len(self._cells(batch, row)) == 1
        return not (alone and _REMARK.match(cell)) or bool(exact_users([cell]))

    def _is_total(self, batch: Batch, row: int) -> bool:
        cell = trimmed(batch.text(self._id_column, row))
        if _LABEL.match(cell):
            return not exact_users([cell])
        if (label := self._label(batch, row)) is None:
            return False
        return cell in ("", "-", "—") or label[0] == self._date_column

    def _label(self, batch: Batch, row: int) -> tuple[int, str] | None:
        """The row's first cell and its column, if it is a word like "Total" beside the IDs."""
        first = next(iter(self._cells(batch, row)), None)
        return first if first and first[0] != self._id_column and _LABEL.match(first[1]) else None

    def _doubt(self, batch: Batch) -> None:
        """A last row such as `Total,3` may hold a count, unless other rows say "Total" too."""
        if label := self._label(batch, -1):
            cells = batch.cells(label[0])
            if len(batch) > 1 and (cells.codes == cells.codes[-1]).sum() == 1:
                self._unsure[batch.sheet, int(batch.lines[-1])] = label[1]

    def _cells(self, batch: Batch, row: int) -> list[tuple[int, str]]:
        cells = (trimmed(batch.text(at, row)) for at in range(len(batch.columns)))
        return [(at, cell) for at, cell in enumerate(cells) if cell]

    def _note(self, held: list[Batch]) -> None:
        for batch in held:
            for row in np.flatnonzero(batch.filled_rows()).tolist():
                cells = [cell for _at, cell in self._cells(batch, row)]
                if label := next(filter(_LABEL.match, cells), ""):
                    note = _("The row %(label)s, on %(place)s, is left out: it holds totals.")
                else:
                    label = next(iter(cells), "")
                    note = _("The row %(label)s, on %(place)s, is left out: it follows the totals.")
                self.notes.append(note % {"label": quoted(label), "place": batch.place(row)})
        held.clear()
