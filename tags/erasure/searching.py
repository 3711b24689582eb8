"""Whether an upload holds any of some users, read as the importer reads it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from config.errors import Refusal
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.erasure.mentions import Mentions
from tags.imports import bitmaps, memory, planning, sources, text, uploads
from tags.imports.identity import FIRST_PROVISIONAL
from tags.imports.options import HiddenRows, Lookalikes, Options
from tags.imports.problems import Problem
from tags.imports.report import Report
from tags.imports.rows import Table
from tags.models import Upload
from tags.store import ids


def may_hold(upload: Upload, mentions: Mentions) -> bool:
    """A file that cannot be read may hold anyone."""
    options, path = Options(**upload.options), uploads.path_of(upload)
    found = _search(path, upload.file_name, options, mentions)
    if found is not None:
        return found
    # The file goes when it has been imported, and only its rejected rows stay.
    as_rejects = Options(id_column=options.id_column, lookalikes=options.lookalikes)
    return any(_search(p, "rejected.csv", as_rejects, mentions) for p in uploads.files_of(upload))


def _search(path: Path, name: str, options: Options, mentions: Mentions) -> bool | None:
    """None if the file is gone."""
    options = replace(options, hidden_rows=HiddenRows.KEEP)
    try:
        if not path.stat().st_size:
            return False
        with sources.unpacked(path, name, options) as (inner, name):
            report = Report(options)
            sources.identify(inner, name, options, report)
            if report.format in bitmaps.FORMATS:
                return _in_bitmap(inner, report, mentions)
            return _in_tables(inner, report, mentions)
    except (Refusal, OSError):
        return True if path.exists() else None


def _in_bitmap(path: Path, report: Report, mentions: Mentions) -> bool:
    large: set[str] = set()

    def locate(texts: Sequence[str]) -> Integers:
        large.update(mentions.keys.intersection(texts))
        return np.full(len(texts), FIRST_PROVISIONAL)

    try:
        lists = bitmaps.read(path, Options(tag="list"), report, locate)
    except Problem:  # It names its own tags.
        lists = bitmaps.read(path, Options(), report, locate)
    small = Bitmap.of([at for at in map(ids.own_position, mentions.ids) if at != ids.UNKNOWN])
    return bool(large) or any(users & small for users in lists.values())


def _in_tables(path: Path, report: Report, mentions: Mentions) -> bool:
    table = sources.open_table(path, report.options, report)
    if report.encoding and table.sample:
        with text.opened(path, report.encoding, exact=True) as file:
            above = [line.strip() for line in islice(file.lines(), table.sample[0].line - 1)]
        if mentions.among_values(pa.array(above, pa.string())):
            return True
    others = [sheet for sheet in report.sheets if sheet != report.sheet]
    return _in_table(table, report, mentions) or any(
        _in_sheet(path, sheet, report, mentions) for sheet in others
    )


def _in_sheet(path: Path, sheet: str, first: Report, mentions: Mentions) -> bool:
    report = Report(replace(first.options, sheet=sheet))
    report.format = first.format
    try:
        table = sources.open_table(path, report.options, report)
    except Refusal:
        if report.sheet == sheet:  # It was opened, and has no rows.
            return False
        raise
    return _in_table(table, report, mentions)


def _in_table(table: Table, report: Report, mentions: Mentions) -> bool:
    id_columns = _id_columns(table, report)
    lookalikes = report.options.lookalikes == Lookalikes.SAME

    def in_column(at: int, cells: pa.Array) -> bool:
        among_ids = at in id_columns and mentions.among_ids(cells, lookalikes=lookalikes)
        return among_ids or mentions.among_values(cells)

    if any(in_column(at, pa.array([name])) for at, name in enumerate(table.names)):
        return True
    for batch in table.batches():
        surplus = [cell for cells in batch.surplus.values() for cell in cells]
        if mentions.among_ids(pa.array(surplus, pa.string())) or any(
            in_column(at, batch.cells(at).distinct) for at in range(len(batch.columns))
        ):
            return True
    return False


def _id_columns(table: Table, report: Report) -> Sequence[int]:
    """All of them, where the importer would ask."""
    try:
        planning.describe(table, report)
        return [planning.id_column(table, memory.recall(table, report.options, report), report)]
    except Refusal:
        return range(len(table.names))
