"""Text files of one ID a line, with no quoting."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import quoted
from tags.formats import Format, csv_lines, delimited, headers, text
from tags.formats.source import Header, Problem, Remedy, Source
from tags.formats.table import Arrays, Batch, Row, Table
from tags.store.match_keys import FORMULA

_LIST_OR_TABLE = Remedy(
    "format",
    gettext_lazy("Use --format txt if each whole line is an ID, or --format csv for columns."),
    gettext_lazy("Under “Format”, choose “One exact ID a line” or “CSV”."),
)


def _resembles(source: Source) -> bool:
    """Whether a .txt file is a list of IDs rather than a table: spreadsheets save both so."""
    if source.suffix != ".txt":
        return False
    options, lines = source.options, [*filter(None, map(str.strip, text.first_lines(source)))]
    if not lines or options.is_user(lines[0]):
        return True
    lines = [re.sub(FORMULA, r"\1", line) if line.count('"') == 2 else line for line in lines]
    if lines[0].lower().startswith("sep=") or any("\t" in line for line in lines):
        return False
    if (at := delimited.header_line(lines, options)) is not None:
        return not delimited.header_separators(lines[at], options) and '"' not in lines[at]
    for mark in [*delimited.SEPARATORS, '"']:
        if sum(mark in line for line in lines) >= max(len(lines) - 1, 1) and mark in lines[0]:
            cause = _("The lines hold %s, so the file could be a list of IDs or a table.")
            raise Problem(cause % quoted(mark), _LIST_OR_TABLE)
    return True


def _read(source: Source) -> Table:
    options, exact = source.options, source.options.format == TXT.name
    lines = text.first_lines(source, exact=exact)
    head = [Row(number, [line]) for number, line in enumerate(lines, 1)]
    first = next((row.filled[0] for row in head if row.filled), "")
    if options.header != Header.YES and (exact or options.is_user(first)):
        names, headed, start = [""], False, 0
    else:
        names, headed, start = headers.find_layout(head, source)

    def batches() -> Iterator[Batch]:
        with text.opened(source, exact=exact) as file:
            for line, block in file.blocks(start):
                ids = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
                yield Batch([ids], np.arange(line, line + len(ids)), file.share)

    return Table(names, headed, head[start:], batches, exact)


def _write(out: BinaryIO, header: Sequence[str], batches: Iterable[Arrays]) -> None:
    for user_ids, *_columns in batches:
        out.write(csv_lines.of_texts(user_ids))


TXT = Format(
    name="txt",
    import_label=gettext_lazy("One exact ID a line"),
    options=("encoding", "header"),
    resembles=_resembles,
    may_be_empty=True,  # Which is how an empty audience is exported.
    read=_read,
    export_label=gettext_lazy("Text"),
    hint=gettext_lazy("One ID a line, nothing else"),
    extension="txt",
    write=_write,
)
