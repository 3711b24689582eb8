"""A column of tag names, any number to a cell."""

import json
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext_lazy

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.imports import tag_lists
from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import BLANK, Names, grouped, pairs
from tags.imports.kinds.base import Column, Owners
from tags.imports.options import Options
from tags.imports.rows import Batch, Cells
from tags.imports.spellings.ways import without_nulls
from tags.query.names import name_key
from tags.store.drafts import NOBODY, Draft

_BETWEEN = "[,;|，、；\n]"
# As JSON, Python and PostgreSQL print a list. "[VIP]" is only a name.
_ARRAY = r"""^(\[([^\[\]]*["',][^\[\]]*)?\]|\{[^{}]*\})$"""
_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^,\s][^,]*""")
# Folding costs something for each tag and chunk, so it waits for this many rows.
FOLD_AT = 12_000_000


class TagsColumn(Column):
    kind = "tags"
    label = gettext_lazy("Tag names")
    usual_names = frozenset(["tag", "tags", "标签"])

    def __init__(self, name: str, index: int, options: Options) -> None:
        super().__init__(name, index, options)
        self.names = Names(name)
        self._held: dict[int, Bitmap] = {}
        self._waiting: list[Integers] = []

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        lists = pc.split_pattern_regex(_without_arrays(cells.distinct), _BETWEEN)
        names = Cells(lists.flatten())
        labels, reasons = self.names.labels(without_nulls(names.distinct).to_pylist())
        self._rows: Integers | slice = slice(None)
        codes = names.codes[cells.codes] if len(names.codes) == len(lists) else None
        if codes is None:  # Some cell has several names: make a row of each.
            spread = type(lists).from_arrays(lists.offsets, names.codes).take(cells.codes)
            self._rows = pc.list_parent_indices(spread).to_numpy()
            codes = spread.flatten().to_numpy()
        self._labels = labels[codes]
        return (
            fault._replace(row=int(np.arange(len(batch))[self._rows][fault.row]))
            for fault in rows_holding(codes, reasons, self.name)
        )

    def take(self, owners: Owners) -> None:
        self._waiting.append(pairs(self._labels, owners.positions[self._rows]))
        if sum(map(len, self._waiting)) >= FOLD_AT:
            self._fold()

    def write(self, draft: Draft) -> None:
        if self._waiting:
            self._fold()
        for label, users in self._held.items():
            draft.tag(self.names.spellings[label], add=users)
        given = {name_key(self.names.spellings[label]): held for label, held in self._held.items()}
        tag_lists.complete(draft, self.into, given, self.options)

    def _fold(self) -> None:
        paired, self._waiting = np.concatenate(self._waiting), []
        for label, users in grouped(paired).items():
            if label != BLANK:
                self._held[label] = self._held.get(label, NOBODY) | users


def _without_arrays(cells: pa.Array) -> pa.Array:
    arrays = pc.match_substring_regex(cells, _ARRAY)
    if not pc.any(arrays).as_py():
        return cells
    items = (_ITEM.findall(cell[1:-1]) for cell in cells.filter(arrays).to_pylist())
    return pc.replace_with_mask(cells, arrays, pa.array(",".join(map(_unquoted, i)) for i in items))


def _unquoted(item: str) -> str:
    try:
        return json.loads(item).encode().decode() if item[0] == '"' else item.strip("'")
    except ValueError:  # Which includes half of a surrogate pair.
        return item.strip('"')
