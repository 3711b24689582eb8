"""A log's column of times of day, which stands beside its column of dates."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.formats.headers import squeezed
from tags.formats.table import Batch, mask
from tags.imports import remedies
from tags.imports.columns.base import Column, Fault, SkippedColumn, rows_holding
from tags.imports.columns.cells import absent, matching, plain
from tags.imports.columns.moments import CLOCK

_NAMES = re.compile(
    "((local)?time(ofday)?|(uhr)?zeit|heure|h?ora|tijd|время|时间|時間|时刻|時刻)(utc|gmt)?"
)
# A database writes a day with its midnight, and so does a spreadsheet.
_MIDNIGHT = r"(?i)[t ]+(0?0:00(:00([.,]0+)?)?|12:00(:00)? ?am)$"
_ALONE = f"^{CLOCK}"


def completes(name: str, cells: list[str], date_name: str, dates: list[str]) -> bool:
    """Whether a column has the times that a log's dates lack, going by a sample of each."""
    sibling = squeezed(date_name).replace("date", "time").replace("日期", "时间")
    if not (_NAMES.fullmatch(squeezed(name)) or squeezed(name) == sibling):
        return False
    fitting = matching(plain(pa.array(cells, pa.string())), _ALONE).sum()
    days = _without_midnight(pa.array(dates, pa.string()))
    return 2 * fitting > len(cells) and not matching(days, ":").any()


def _without_midnight(dates: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(dates, _MIDNIGHT, "")


class TimesOfDay(Column):
    def added_to(self, batch: Batch, date_column: int) -> pa.Array:
        """Each row's date, followed by its time if it has one."""
        cells, dates = batch.cells(self.index), batch.texts(date_column)
        fits = matching(plain(cells.distinct), _ALONE)[cells.codes]
        days = batch.cells(date_column)
        days = _without_midnight(days.distinct).take(days.codes)
        fits &= ~mask(pc.match_substring(days, ":"))
        both = pc.binary_join_element_wise(days, cells.distinct.take(cells.codes), " ")
        return pc.if_else(fits, both, dates)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        odd = ~matching(texts := plain(cells.distinct), _ALONE) & ~absent(texts)
        said = _("In the column %(name)s, %(value)s is not a time of day.")
        reasons = {
            code: said % {"name": quoted(self.name), "value": quoted(cells.distinct[code].as_py())}
            for code in odd.nonzero()[0].tolist()
        }
        remedy = remedies.for_column(remedies.BAD_PROPERTY, self.name, skip=SkippedColumn.kind)
        faults = rows_holding(cells.codes, reasons, self.name)
        return (fault._replace(remedy=remedy) for fault in faults)
