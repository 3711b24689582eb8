"""The row of totals with which a report ends. It is nobody's."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports.faults import Fault
from tags.imports.report import ColumnReport, Report
from tags.imports.rows import Batch, mask
from tags.lookalikes import exact_users
from tags.store.spellings import trimmed

_WORDS = (
    "(?:grand |sub-?)?totals?|sum|average|totale|totaal|totalt|total g[eé]n[eé]ral|total geral"
    "|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?|razem|suma|итого?|общий итог|всего|합계|총계"
    "|[合总總小共] ?[计計](?:金[额額]|人数)?|总和|汇总|平均值?|总(?:数|人数|笔数|金额|交易单数)|Σ"
    "|totals? (?:result|amount|count|all|users|customers|members|records|rows)|grandtotal"
    "|overall(?: total)?|summe gesamt|insgesamt|subtotaal|sous-total|toplam|celkem|yhteensä"
)
# A count may follow: "Total: 3", "Total (3 users)" or "合计3人".
_COUNT = r"(?: *[:：(（] *| +)[0-9][0-9,.]*(?: ?[a-z人条个笔]+)?[)）]?|[0-9]+[人条个笔]"
TOTAL = (
    rf"(?i:^(?:\*\*)?(?:(?:{_WORDS})(?: ?[:：]| ?\([^()]*\)|{_COUNT})?"
    r"|共 ?[0-9]+ ?[人条个行笔](?:记录)?)(?:\*\*)?$)"
)
_LABEL = re.compile(TOTAL)
_REMARK = re.compile(r"[^\W\d].*(?: |[:：])")  # Such as "Generated on 1 March".
_MOST_CLOSING = 20  # Rows.


class ClosingRows:
    def __init__(self, id_column: int, report: Report) -> None:
        self._id_column, self._report = id_column, report
        self._unsure: dict[tuple[str, int], str] = {}  # Labels, by sheet and line.

    def left_out(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        held: list[Batch] = []  # Totals, unless more rows follow on their sheet.
        last = None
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
        for below, row in enumerate(np.flatnonzero(_filled(batch))[::-1].tolist()):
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
        return cell in ("", "-", "—") or self._report.columns[label[0]].kind == ColumnReport.WHEN

    def _label(self, batch: Batch, row: int) -> tuple[int, str] | None:
        """In another column than the IDs'."""
        first = next(iter(self._cells(batch, row)), None)
        return first if first and first[0] != self._id_column and _LABEL.match(first[1]) else None

    def _doubt(self, batch: Batch) -> None:
        """The ID beside a label may be a count, unless the label is a value that others have."""
        if label := self._label(batch, -1):
            cells = batch.cells(label[0])
            if len(batch) > 1 and (cells.codes == cells.codes[-1]).sum() == 1:
                self._unsure[batch.sheet, int(batch.lines[-1])] = label[1]

    def _cells(self, batch: Batch, row: int) -> list[tuple[int, str]]:
        cells = (trimmed(batch.text(at, row)) for at in range(len(batch.columns)))
        return [(at, cell) for at, cell in enumerate(cells) if cell]

    def _note(self, held: list[Batch]) -> None:
        for batch in held:
            for row in np.flatnonzero(_filled(batch)).tolist():
                cells = [cell for _at, cell in self._cells(batch, row)]
                if label := next(filter(_LABEL.match, cells), ""):
                    note = _("The row %(label)s, on %(place)s, is left out: it holds totals.")
                else:
                    label = next(iter(cells), "")
                    note = _("The row %(label)s, on %(place)s, is left out: it follows the totals.")
                self._report.note(note % {"label": quoted(label), "place": batch.place(row)})
        held.clear()


def _filled(batch: Batch) -> np.ndarray:
    filled = np.zeros(len(batch), np.bool_)
    filled[list(batch.surplus)] = True
    for column in batch.columns:
        filled |= mask(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
    return filled
