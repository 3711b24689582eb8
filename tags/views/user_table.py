"""A page of users as a table. It is for looking: only an export hands out whole values in bulk."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from tags.attribute_types import NUMBER
from tags.catalogue.targets import tags_and_attributes
from tags.exports import pages
from tags.models import Target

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
    columns: list[Target]
    rows: list[tuple[str, list[Cell]]]
    cut: bool  # More columns were chosen.


def of(user_ids: Sequence[str], chosen: Sequence[Target]) -> UserTable:
    """Call in the `reading` block that listed them."""
    keys = [target.pk for target in chosen[:MOST_COLUMNS]]
    now = tags_and_attributes().in_bulk(keys)  # A write may have turned a choice into text.
    columns = [now[key] for key in keys if key in now]
    cells = ([*map(_cell, columns, row)] for row in pages.values(user_ids, columns))
    return UserTable(columns, list(zip(user_ids, cells, strict=True)), len(chosen) > MOST_COLUMNS)


def _cell(column: Target, value: pages.Value) -> Cell:
    if isinstance(value, bool):
        return Cell(_("yes")) if value else Cell(_("no"), "muted")
    text = " ".join((value or "").split())
    text = text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - 1]}…"
    return Cell(text, "num" if column.holds == NUMBER.name else "")
