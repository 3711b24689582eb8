"""Twins: separate users whose IDs have one plain spelling, such as `1001` and `1001.0`.

They are most likely one person, so whoever has a twin in a suppressing tag is suppressed too.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from core.database import execute, execute_in, insert
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.query.program import Source
from tags.store import chunks
from tags.store.lock import assert_writing
from tags.store.merging import Write

SUPPRESSED = -8  # For each suppressing tag, the twins of its users.


def link(families: Collection[Collection[int]]) -> list[Write]:
    """Note these sets of positions as twins. Commit the result."""
    assert_writing()
    rows = [(position, max(family)) for family in families for position in family]
    insert(
        "INSERT INTO tags_twin (position, family) VALUES {}"
        " ON CONFLICT (position) DO UPDATE SET family = excluded.family",
        rows,
    )
    users = Bitmap.of([position for position, _family in rows])
    return [following(tag, users) for tag in suppressing_tags()] if users else []


def unlink(erased: Bitmap) -> None:
    """An integer that is its own position stays while a text ID spells it: it may come back."""
    if families := _families_of(erased):
        gone = {at for at in erased.positions().tolist() if at >= FIRST_DICTIONARY_POSITION}
        for family in families:
            if all(at in gone or at < FIRST_DICTIONARY_POSITION for at in family):
                gone.update(family)
        execute_in("DELETE FROM tags_twin WHERE position IN ({})", gone)


def vacate(numbers: Integers) -> list[Write]:
    """These integers will never be their own positions, as they were linked. Commit the result."""
    sql = "SELECT position FROM tags_twin WHERE position BETWEEN %s AND %s"
    near = [at for (at,) in execute(sql, [int(numbers.min()), int(numbers.max())])]
    if not len(linked := numbers[np.isin(numbers, near)]):
        return []
    execute_in("DELETE FROM tags_twin WHERE position IN ({})", linked.tolist())
    return [Write(SUPPRESSED, Bitmap.of(linked), {}, traced=False)]


def suppressing_tags() -> set[int]:
    """None while nobody has a twin."""
    sql = "SELECT id FROM tags_target WHERE suppress AND EXISTS (SELECT 1 FROM tags_twin)"
    return {pk for (pk,) in execute(sql)}


def following(tag: int, changed: Bitmap) -> Write:
    """What becomes of the twins of some users, who have just joined or left a suppressing tag."""
    families = _families_of(changed)
    concerned = _bitmap(families)
    members = set((concerned & chunks.bitmap(Source(tag), concerned.chunks)).positions().tolist())
    twins = _bitmap(set(family) - members for family in families if members.intersection(family))
    return Write(SUPPRESSED, concerned, {tag: twins}, only=tag, traced=False)


def of(users: Bitmap) -> Bitmap:
    return _bitmap(_families_of(users)) - users


def families() -> list[list[int]]:
    return _grouped(execute("SELECT family, position FROM tags_twin"))


def _families_of(users: Bitmap) -> list[list[int]]:
    if not len(positions := users.positions()):
        return []
    sql = "SELECT family, position FROM tags_twin WHERE"
    near = execute(f"{sql} position BETWEEN %s AND %s", positions[[0, -1]].tolist())
    rows = np.array(near, np.int64).reshape(-1, 2)
    wanted = np.unique(rows[np.isin(rows[:, 1], positions), 0])
    return _grouped(execute_in(f"{sql} family IN ({{}})", wanted.tolist()))


def _grouped(rows: Iterable[tuple[int, ...]]) -> list[list[int]]:
    found = defaultdict(list)
    for family, position in sorted(rows):
        found[family].append(position)
    return list(found.values())


def _bitmap(sets: Iterable[Iterable[int]]) -> Bitmap:
    return Bitmap.of([position for positions in sets for position in positions])
