"""Text files of one ID a line, with no quoting: what TXT export writes."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports import delimited, headers, text
from tags.imports.identity import is_user
from tags.imports.options import Format, Header, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import Batch, Row, Table
from tags.store.spellings import FORMULA


def is_list(path: Path, options: Options, report: Report) -> bool:
    """Whether a .txt file is a list of IDs rather than a table: spreadsheets save both so."""
    lines = [row.filled[0] for row in _head(path, report) if row.filled]
    if not lines or is_user(lines[0]):
        return True
    lines = [re.sub(FORMULA, r"\1", line) if line.count('"') == 2 else line for line in lines]
    if lines[0].lower().startswith("sep=") or any("\t" in line for line in lines):
        return False
    if (at := delimited.header_line(lines, options)) is not None:
        return not delimited.header_separators(lines[at], options) and '"' not in lines[at]
    for mark in [*delimited.SEPARATORS, '"']:
        if sum(mark in line for line in lines) >= max(len(lines) - 1, 1) and mark in lines[0]:
            cause = _("The lines hold %s, so the file could be a list of IDs or a table.")
            raise Problem(cause % quoted(mark), Remedy.LIST_OR_TABLE)
    return True


def open_list(path: Path, options: Options, report: Report) -> Table:
    exact = options.format == Format.TXT
    head = _head(path, report, exact=exact)
    first = next((row.filled[0] for row in head if row.filled), "")
    if options.header != Header.YES and (exact or is_user(first)):
        names, headed, start = [""], False, 0
    else:
        names, headed, start = headers.find_layout(head, options, report, guarded=False)

    def batches() -> Iterator[Batch]:
        with text.opened(path, report.encoding, exact=exact) as file:
            file.skip(start)
            for line, block in file.blocks():
                ids = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
                yield Batch([ids], np.arange(line, line + len(ids)), file.share)

    return Table(names, headed, head[start:], batches, exact)


def _head(path: Path, report: Report, *, exact: bool = False) -> list[Row]:
    with text.opened(path, report.encoding, exact=exact) as file:
        lines = islice(file.lines(), headers.HEAD_ROWS)
        return [Row(number, [line]) for number, line in enumerate(lines, 1)]
