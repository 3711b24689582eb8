"""JSON arrays of IDs, and telling them from arrays of a bitmap's words."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.imports import headers, words
from tags.imports.options import Format, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import LOOSE_CELLS, Batch, Row, Table

_NUMBER = re.compile(r"\s*-?[0-9]+(\.[0-9]+)?\s*")
_ID_SIZED = re.compile(r"[1-9][0-9]{2,14}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def format_of(path: Path, report: Report) -> Format:
    """Asks where the numbers could be either. An export is an object of words, so it never does."""
    report.format = Format.JSON
    document = _parsed(path, report)
    if isinstance(document, list):
        if not (document and all(isinstance(v, str) and _NUMBER.fullmatch(v) for v in document)):
            return Format.JSON
    elif not (isinstance(document, dict) and document and all(map(_like_ids, document.values()))):
        return Format.INT64_JSON
    report.format = ""
    cause = _("The numbers in this JSON could be user IDs, or words that stand for 64 users each.")
    raise Problem(cause, Remedy.IDS_OR_WORDS)


def open_array(path: Path, options: Options, report: Report) -> Table:
    """An array is a list of users, and an object has one for each tag. Each ID counts as a line."""
    document = _parsed(path, report)
    arrays = list(document.values()) if isinstance(document, dict) else [document]
    if not all(isinstance(array, list) for array in arrays):
        raise Refusal(_("The JSON is not an array of IDs. Save a table as CSV."))
    columns = [[_cell(value) for value in chain.from_iterable(arrays)]]
    if headed := isinstance(document, dict):
        if len(arrays) > 1 and (options.tag is not None or options.is_log):
            raise Problem(_("The file names its own tags."), Remedy.NO_TAG)
        if odd := next((tag for tag in document if re.search("[,;|，；、\ud800-\udfff]", tag)), ""):
            cause = _("The tag %s needs a file of its own, with only its array.")
            raise Refusal(cause % quoted(odd.encode(errors="replace").decode()))
        tags = ([tag] * len(array) for tag, array in document.items())
        columns.append(list(chain.from_iterable(tags)))

    def batches() -> Iterator[Batch]:
        for start in range(0, count := len(columns[0]), LOOSE_CELLS):
            end = min(start + LOOSE_CELLS, count)
            some = [pa.array(column[start:end], pa.string()) for column in columns]
            yield Batch(some, np.arange(start, end) + 1, end / count)

    head = zip(*(column[: headers.HEAD_ROWS] for column in columns), strict=True)
    sample = [Row(line, list(cells)) for line, cells in enumerate(head, 1)]
    return Table(["user_id", "tags"] if headed else [""], headed, sample, batches)


def _parsed(path: Path, report: Report) -> Any:
    """Numbers stay as they are written, so that none is rounded."""
    return words.parsed(path, report, parse_int=str, parse_float=str, parse_constant=str)


def _like_ids(array: Any) -> bool:
    """Words are often zero, negative, very long or repeated."""
    sized = isinstance(array, list) and all(_ID_SIZED.fullmatch(str(value)) for value in array)
    return sized and len(set(array)) == len(array) > 1


def _cell(value: Any) -> str:
    if isinstance(value, str) and not _SURROGATE.search(value):
        return value
    if value is None:
        return "NULL"
    cause = _("The JSON array holds %s, which is not an ID. Save a table as CSV.")
    raise Refusal(cause % quoted(json.dumps(value)))
