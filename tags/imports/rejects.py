"""Rejected rows as a CSV file: each with its line and reason, and its cells as they were."""

import csv
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from django.utils.translation import gettext as _

from tags.imports.rows import Batch

_FORMULA = re.compile(r"\s*'*[=+\-@]")
_SIGNED = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


class Rejects:
    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        # Quoted throughout, since some spreadsheets split at a semicolon and run what follows.
        self._writer = csv.writer(file, quoting=csv.QUOTE_ALL)

    def begin(self, names: list[str]) -> None:
        self.row(_("line"), _("reason"), names)

    def add(self, batch: Batch, reasons: Mapping[int, str]) -> None:
        rows = sorted(reasons)
        columns = (column.take(rows).to_pylist() for column in batch.columns)
        for row, *cells in zip(rows, *columns, strict=True):
            line = batch.place(row) if batch.sheet else str(batch.lines[row])
            self.row(line, reasons[row], cells + batch.surplus.get(row, []))

    def row(self, line: str, reason: str, cells: list[str]) -> None:
        self._writer.writerow(map(_as_text, [line, reason, *cells]))

    def publish(self) -> None:
        self._file.close()
        Path(self._file.name).replace(self._path)


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED.fullmatch(cell) else cell


@contextmanager
def writing_to(path: Path | None, encoding: str = "utf-8") -> Iterator[Rejects | None]:
    """The file appears whole, and only once it is published."""
    if path is None:
        yield None
        return
    unfinished = path.with_name(f".rejected-{secrets.token_hex(8)}")
    try:
        with unfinished.open("x", encoding=encoding, newline="") as file:
            yield Rejects(file, path)
    finally:
        unfinished.unlink(missing_ok=True)
