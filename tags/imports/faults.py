"""Bad rows. Every check of a batch reports here before any of its rows is taken."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from config.errors import quoted
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import Batch


class Fault(NamedTuple):
    row: int
    reason: str
    column: str = ""  # Set where reading this column another way would also do.


def rows_holding(
    codes: NDArray[np.integer], reasons: Mapping[int, str], column: str = ""
) -> Iterable[Fault]:
    """A fault for each row whose value has a reason against it, in order."""
    rows = np.flatnonzero(np.isin(codes, list(reasons))) if reasons else ()
    return (Fault(int(row), reasons[int(codes[row])], column) for row in rows)


def surplus_cells(batch: Batch) -> Iterable[Fault]:
    reason = _(
        "The cell %s is beyond the last column. Put quotes around a value that holds the"
        " separator, or add the column to the header."
    )
    for row, cells in batch.surplus.items():
        yield Fault(row, reason % quoted(next(filter(None, map(str.strip, cells)))))


def reasons(checks: Iterable[Iterable[Fault]]) -> dict[int, str]:
    """The first thing wrong with each bad row."""
    found: dict[int, str] = {}
    for check in checks:
        for fault in check:
            found.setdefault(fault.row, fault.reason)
    return found


def placed(batch: Batch, row: int, reason: str) -> str:
    return _("On %(place)s: %(reason)s") % {"place": batch.place(row), "reason": reason}


def refuse_any(batch: Batch, checks: Iterable[Iterable[Fault]], report: Report) -> None:
    """Stop the import at the earliest bad row. Each check yields its faults in order."""
    firsts = [fault for check in checks if (fault := next(iter(check), None))]
    if not firsts:
        return
    row, reason, name = min(firsts, key=lambda fault: fault.row)
    cause = placed(batch, row, reason)
    if not name:
        raise Problem(cause, Remedy.BAD_ROW)
    if advice := next(column.advice for column in report.columns if column.name == name):
        raise Problem(f"{cause} {advice}", Remedy.MISFIT, name)
    raise Problem(cause, Remedy.BAD_VALUE, name)
