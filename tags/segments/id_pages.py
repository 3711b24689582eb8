"""Listing an audience a page at a time: integer IDs ascending, then the rest by position.

A cursor is an integer ID, or any other ID's position, which is higher than them all. Neither ever
passes to another user, so writes between two pages make nobody be missed or repeated.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import SHIFT, Bits
from tags.engines import current_engine
from tags.models import FIRST_DICTIONARY_POSITION
from tags.query.tree import Query
from tags.store import chunks, id_planes, ids, programs
from tags.store.id_planes import IdPlanes


@dataclass
class IdPage:
    """`next` and `previous` are cursors for `after` and `before`; None where there is no more."""

    ids: list[str]
    previous: int | None
    next: int | None

    @property
    def longest(self) -> int:
        return max(map(len, self.ids), default=0)


def read_cursor(text: str | None) -> int | None:
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise Refusal(_("That is not a cursor. Use the one that came with the previous page."))
    return int(text) if text else None


def page(query: Query, limit: int, after: int | None = None, before: int | None = None) -> IdPage:
    """The IDs that follow `after` or precede `before`."""
    step, cursor = (1, -1 if after is None else after) if before is None else (-1, before)
    found: list[int] = []
    with reading():
        search = _Search(query, cursor, step, limit + 1)
        for find in (search.integers, search.others)[::step]:
            if len(found) <= limit:
                found += find()
        more, shown = len(found) > limit, sorted(found[:limit])
        texts = ids.ids_at(np.array(shown, np.int64))
    earlier, later = (after is not None, more) if step > 0 else (more, True)
    return IdPage(
        texts, shown[0] if shown and earlier else None, shown[-1] if shown and later else None
    )


class _Search:
    """Finds the cursors of up to `count` users past `cursor`, going up or down by `step`."""

    def __init__(self, query: Query, cursor: int, step: int, count: int) -> None:
        self._cursor, self._step, self._count = cursor, step, count
        self._program = programs.run([query], lambda program, _state: program)
        self._manifest = chunks.manifest(self._program.sources)
        self._direct = [n for n in self._manifest if n < FIRST_DICTIONARY_POSITION >> SHIFT]
        self._dictionary = list(self._manifest)[len(self._direct) :]
        self._planes = id_planes.manifest() if self._dictionary else {}

    def integers(self) -> list[int]:
        """Those in the dictionary may be in any of their chunks."""
        if self._step > 0 and self._cursor >= FIRST_DICTIONARY_POSITION:
            return []
        found = np.array(self._by_position(self._direct), np.int64)
        for number, bits in self._members(n for n in self._dictionary if n in self._planes):
            planes = IdPlanes.load(self._planes[number])
            more = planes.nearest(bits, self._cursor, self._step, self._count)
            found = np.sort(np.concatenate([found, more]))[:: self._step][: self._count]
        return found.tolist()

    def others(self) -> list[int]:
        return self._by_position(self._dictionary)

    def _by_position(self, numbers: list[int]) -> list[int]:
        """No chunk before the cursor's is computed, nor any after the page is full."""
        cursor, step = self._cursor, self._step
        ahead = (number for number in numbers[::step] if (number - (cursor >> SHIFT)) * step >= 0)
        found: list[int] = []
        for number, bits in self._members(ahead):
            if number in self._planes:
                bits -= IdPlanes.load(self._planes[number]).users
            positions = positions_of(number, bits)
            beyond = positions[positions > cursor] if step > 0 else positions[positions < cursor]
            found += beyond[::step][: self._count - len(found)].tolist()
            if len(found) == self._count:
                break
        return found

    def _members(self, numbers: Iterable[int]) -> Iterator[tuple[int, Bits]]:
        some = {number: self._manifest[number] for number in numbers}
        return (chunk for chunk in current_engine().members(self._program, some) if chunk[1])
