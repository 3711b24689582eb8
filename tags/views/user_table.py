"""A page of users as a table. It is for looking: only an export hands out whole values in bulk."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from tags.exports import pages
from tags.exports.columns import Wanted, field_of, from_fields, is_number

MOST_COLUMNS = 20
MOST_CHARACTERS = 120
_ALWAYS_FIT = 16  # Characters, even wide ones.


class Cell(NamedTuple):
    text: str
    style: str = ""

    @property
    def is_long(self) -> bool:
        return len(self.text) > _ALWAYS_FIT


class UserTable(NamedTuple):
    heads: list[Cell]
    rows: list[tuple[str, list[Cell]]]
    cut: bool  # More columns were chosen.


def of(user_ids: Sequence[str], chosen: Sequence[Wanted]) -> UserTable:
    """Call in the `reading` block that listed them."""
    # A write since they were chosen may have deleted one, or turned a choice into text.
    columns = from_fields(map(field_of, chosen[:MOST_COLUMNS]))
    heads = [Cell(column.name, "num" if is_number(column) else "") for column in columns]
    cells = ([*map(_cell, heads, row)] for row in pages.values(user_ids, columns))
    return UserTable(heads, list(zip(user_ids, cells, strict=True)), len(chosen) > MOST_COLUMNS)


def _cell(head: Cell, value: pages.Value) -> Cell:
    if isinstance(value, bool):
        return Cell(_("yes")) if value else Cell(_("no"), "muted")
    text = " ".join((value or "").split())
    text = text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - 1]}…"
    return Cell(text, head.style)
