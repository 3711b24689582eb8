"""Asking who matches a query. Each call, or each `reading` block around several, is one moment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.utils.translation import gettext as _

from config.database import reading
from config.errors import Refusal
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import SHIFT, SPAN
from tags.engines import current_engine, embedded
from tags.query import tree
from tags.query.tree import Query
from tags.store import chunks, ids
from tags.store.catalogue import program_for


@dataclass
class Counts:
    counts: list[int]
    total: int  # All users.


@dataclass
class IdPage:
    """`next` and `previous` are cursors for `after` and `before`; None where there is no more."""

    ids: list[str]
    previous: int | None
    next: int | None

    @property
    def longest(self) -> int:
        return max(map(len, self.ids), default=0)


def count_each(queries: Sequence[Query]) -> Counts:
    with reading():
        program = program_for(queries)
        manifest = chunks.manifest(program.sources)
        total = sum(refs[0].size for refs in manifest.values() if refs[0])
        return Counts(current_engine().count(program, manifest), total)


def count(query: Query) -> int:
    return count_each([query]).counts[0]


def members(query: Query, among: Bitmap | None = None) -> Bitmap:
    """With `among`, only the chunks that hold those users are computed."""
    with reading():
        program = program_for([query])
        manifest = chunks.manifest(program.sources, None if among is None else among.chunks)
        found = Bitmap(
            (number, bits.fastest()) for number, bits in current_engine().members(program, manifest)
        )
    return found if among is None else among & found


def check(query: Query, user_ids: Sequence[str]) -> list[bool]:
    """For each clean ID, whether it is in the audience."""
    with reading():
        positions = ids.find(user_ids)
        found = members(query, Bitmap.of(positions[positions != ids.UNKNOWN]))
    return [at & (SPAN - 1) in found.chunk(at >> SHIFT) for at in positions.tolist()]


def check_each(queries: Sequence[Query], user_id: str) -> list[bool]:
    """For each query, whether the clean ID is in its audience."""
    with reading():
        [position] = ids.find([user_id]).tolist()
        number, offset = divmod(position, SPAN)
        program = program_for(queries)
        refs = chunks.manifest(program.sources, [number]).get(number)
        return embedded.holding(program, refs, offset) if refs else [False] * len(queries)


def exists(user_id: str) -> bool:
    return check(tree.Everyone(), [user_id])[0]


def read_cursor(text: str | None) -> int | None:
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise Refusal(_("That is not a cursor. Use the one that came with the previous page."))
    return int(text) if text else None


def page(query: Query, limit: int, after: int | None = None, before: int | None = None) -> IdPage:
    """The IDs that follow `after` or precede `before`. No earlier chunk is computed."""
    step, cursor = (1, -1 if after is None else after) if before is None else (-1, before)
    found: list[int] = []
    with reading():
        program = program_for([query])
        manifest = chunks.manifest(program.sources)
        ahead = {
            number: manifest[number]
            for number in list(manifest)[::step]
            if (number - (cursor >> SHIFT)) * step >= 0
        }
        for number, bits in current_engine().members(program, ahead):
            positions = positions_of(number, bits)
            beyond = positions[positions > cursor] if step > 0 else positions[positions < cursor]
            found += beyond[::step][: limit + 1 - len(found)].tolist()
            if len(found) > limit:
                break
        more, shown = len(found) > limit, sorted(found[:limit])
        texts = ids.ids_at(np.array(shown, np.int64))
    earlier, later = (after is not None, more) if step > 0 else (more, True)
    return IdPage(
        texts, shown[0] if shown and earlier else None, shown[-1] if shown and later else None
    )
