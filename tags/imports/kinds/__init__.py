"""The ways to read a column. A new kind is a `Column` subclass, listed here."""

from tags.imports.kinds.base import Column
from tags.imports.kinds.choice import ChoiceColumn
from tags.imports.kinds.date import DateColumn
from tags.imports.kinds.mask import MaskColumn
from tags.imports.kinds.number import NumberColumn
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.kinds.tag import TagColumn
from tags.imports.kinds.tags import TagsColumn
from tags.imports.kinds.totals import MaxColumn, MinColumn, SumColumn

# A guess takes the first that suits the column.
KINDS: dict[str, type[Column]] = {
    column.kind: column
    for column in (
        *(TagColumn, TagsColumn, DateColumn, NumberColumn, ChoiceColumn),
        *(SumColumn, MinColumn, MaxColumn, MaskColumn, SkippedColumn),
    )
}
