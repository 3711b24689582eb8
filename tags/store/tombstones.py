"""What is kept of erased users, so that no write brings them back by accident.

A tombstone lasts: a keyed digest of the ID, and the suppressing tags that it is in. With it,
imports leave the ID out, and a user who returns is suppressed as before. For two days the erased
positions are kept too, in `ERASED`, for the writes that were under way during the erasure.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from blake3 import blake3
from django.db import connection
from django.utils import timezone

from core.database import execute, execute_in, insert
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.models import FIRST_DICTIONARY_POSITION, Chunk, Tombstone, TombstoneKey
from tags.query.program import ALL_USERS, Source
from tags.store import chunks, match_keys, twins
from tags.store.lock import assert_writing
from tags.store.merging import Write

# Part 0 has those who have not come back. Each erasure has a part too, by its change's number.
ERASED = Source(-6)
FOR_GOOD = 0  # In place of a change's number, where a return cannot be undone.
NEW_TAG_LIFE = timedelta(days=7)
ONE_BY_ONE = 20_000  # For more IDs it is quicker to read every tombstone.

Digests = dict[int, bytes]  # By position.


class Former(NamedTuple):
    position: int
    erased_in: int | None  # The erasure's change, unless they have returned.


def bury(change: int, users: Bitmap, texts: Mapping[str, int]) -> list[Write]:
    """Call before they are scrubbed, and commit the result. `texts` are the IDs that have a row."""
    assert_writing()
    row, _new = TombstoneKey.objects.get_or_create(pk=1, defaults={"key": secrets.token_bytes(32)})
    digest = partial(_digest, bytes(row.key))
    spelled = {position: text for text, position in texts.items()}
    digests = {
        at: digest(match_keys.match_key(spelled[at]) if at in spelled else str(at))
        for at in users.positions().tolist()
    }
    rows = {}
    for at, each in digests.items():
        key = match_keys.match_key(spelled.get(at, ""))
        folded = match_keys.folded(key)
        unlike = (None, None) if folded == key else (digest(folded), match_keys.shape(key))
        rows[each] = (each, at if at in spelled else None, change, *unlike)
    insert(
        "INSERT INTO tags_tombstone (digest, position, change, folded, shape) VALUES {}"
        " ON CONFLICT (digest) DO UPDATE SET change = excluded.change, returned_in = NULL",
        rows.values(),
    )
    writes = [Write.adding(source, users) for source in (ERASED, Source(ERASED.target, change))]
    for (tag,) in execute("SELECT id FROM tags_target WHERE suppress"):
        members = users & chunks.bitmap(Source(tag), users.chunks)
        as_twins = users & chunks.bitmap(Source(twins.SUPPRESSED, tag), users.chunks)
        suppress(tag, members | as_twins, digests)
        # Their twins were suppressed through them, and must now be so themselves.
        writes.append(Write.adding(Source(tag), twins.of(members) - users))
    twins.unlink(users)
    return writes


def suppress(tag: int, users: Bitmap, digests: Digests) -> None:
    insert(
        "INSERT INTO tags_tombstone_tags (tombstone_id, target_id) VALUES {}"
        " ON CONFLICT DO NOTHING",
        ((digests[at], tag) for at in users.positions().tolist()),
    )


def note_new_tag(tag: int, digests: Iterable[bytes]) -> None:
    """A first opt-out list is imported before its tag can be made a suppressing one."""
    insert(
        "INSERT INTO tags_tombstone_new_tags (tombstone_id, target_id) VALUES {}"
        " ON CONFLICT DO NOTHING",
        ((digest, tag) for digest in digests),
    )


def suppress_noted(tag: int) -> None:
    execute(
        "INSERT INTO tags_tombstone_tags (tombstone_id, target_id) SELECT tombstone_id, target_id"
        " FROM tags_tombstone_new_tags WHERE target_id = %s ON CONFLICT DO NOTHING",
        [tag],
    )


def forget_new_tags() -> None:
    oldest = timezone.now() - NEW_TAG_LIFE
    Tombstone.new_tags.through.objects.filter(target__created_at__lt=oldest).delete()


def former(texts: Collection[str]) -> dict[str, Former]:
    """Those of these IDs that were erased from the dictionary. Each returns to its position."""
    if not (texts and (digest := _digester())):
        return {}
    keys = match_keys.keys_of(texts := list(texts))
    # Release 0.1 took an address's digest as it was spelled.
    exact = [text for text, key in zip(texts, keys, strict=True) if text != key]
    digests = list(map(digest, exact + keys))
    sql = (
        "SELECT digest, position, CASE WHEN returned_in IS NULL THEN change END"
        " FROM tags_tombstone WHERE position IS NOT NULL"
    )
    # Where there are fewer tombstones than IDs, it is quicker to read them all.
    if len(found := execute(f"{sql} LIMIT %s", [len(digests)])) == len(digests):
        found = execute_in(f"{sql} AND digest IN ({{}})", digests)
    rows = {row[0]: row[1:] for row in found}
    pairs = zip(exact + texts, digests, strict=True)
    return {text: Former(*rows[each]) for text, each in pairs if each in rows}


def any_former() -> bool:
    """Whether some erased ID had a position in the dictionary."""
    return bool(execute("SELECT 1 FROM tags_tombstone WHERE position IS NOT NULL LIMIT 1"))


def former_integers(numbers: Integers) -> dict[int, int]:
    """The positions that any of these plain integers had in the dictionary when it was erased."""
    if not (len(numbers) and any_former() and (digest := _digester())):
        return {}
    wanted = {digest(str(number)): number for number in numbers.tolist()}
    sql = "SELECT digest, position FROM tags_tombstone WHERE position IS NOT NULL"
    many = len(wanted) > ONE_BY_ONE
    rows = execute(sql) if many else execute_in(f"{sql} AND digest IN ({{}})", wanted)
    return {wanted[each]: position for each, position in rows if each in wanted}


def lookalikes(texts: Collection[str]) -> list[tuple[str, str]]:
    """Each of these with the spellings that an erased ID like it may have had."""
    if not (texts and (digest := _digester())):
        return []
    folded = {text: match_keys.folded(text) for text in texts}
    digests = {digest(each): each for each in folded.values()}
    shapes = defaultdict(list)
    sql = "SELECT folded, shape FROM tags_tombstone WHERE folded IN ({})"
    for each, shape in execute_in(sql, digests):
        shapes[digests[each]].append(shape)
    return [
        (text, other)
        for text, each in folded.items()
        for other in (each or "0", *(match_keys.unfolded(each, s) for s in shapes.get(each, ())))
        if other != text
    ]


def among(positions: Bitmap) -> Digests:
    """Those who are erased and have not returned. Call while `reading` or `writing`."""
    if not (positions and (digest := _digester())):
        return {}
    strangers = positions - chunks.bitmap(ALL_USERS, positions.chunks)
    sql = "SELECT digest, position FROM tags_tombstone WHERE returned_in IS NULL"
    many = len(strangers) > ONE_BY_ONE
    every: dict[bytes, int | None] = dict(execute(sql)) if many else {}
    found: Digests = {}
    for number, bits in strangers.chunks.items():
        at = positions_of(number, bits)
        if at[0] >= FIRST_DICTIONARY_POSITION:
            rows = execute(f"{sql} AND position BETWEEN %s AND %s", at[[0, -1]].tolist())
            named = np.isin([position for _digest, position in rows], at).tolist()
            found |= {row[1]: row[0] for row, yes in zip(rows, named, strict=True) if yes}
        elif every or not many:
            wanted = {digest(str(position)): position for position in at.tolist()}
            known = every or dict(execute_in(f"{sql} AND digest IN ({{}})", wanted))
            found |= {wanted[each]: each for each in wanted.keys() & known.keys()}
    return found


def suppression_of(digests: Digests) -> list[Write]:
    """What puts these returning users back into their suppressing tags."""
    positions = {digest: at for at, digest in digests.items()}
    sql = "SELECT target_id, tombstone_id FROM tags_tombstone_tags WHERE tombstone_id IN ({})"
    by_tag = defaultdict(list)
    for tag, digest in execute_in(sql, positions):
        by_tag[tag].append(positions[digest])
    joining = {tag: Bitmap.of(users) for tag, users in by_tag.items()}
    return [Write(tag, users, {0: users}) for tag, users in joining.items()]


def note_return(digests: Iterable[bytes], change: int) -> None:
    """Call with `suppression_of` committed: from here on the tags themselves hold it."""
    digests = list(digests)
    execute_in("UPDATE tags_tombstone SET returned_in = %s WHERE digest IN ({})", digests, change)
    for table in ("tags", "new_tags"):
        execute_in(f"DELETE FROM tags_tombstone_{table} WHERE tombstone_id IN ({{}})", digests)


def undo_returns(change: int) -> None:
    execute("UPDATE tags_tombstone SET returned_in = NULL WHERE returned_in = %s", [change])


def _digester() -> Callable[[str], bytes] | None:
    """None until the first erasure. The key is in the database, so that backups have it."""
    for (key,) in execute("SELECT key FROM tags_tombstonekey"):
        return partial(_digest, key)
    return None


def _digest(key: bytes, text: str) -> bytes:
    return blake3(text.encode(), key=key).digest(16)


def without_erased(writes: list[Write], began: datetime | None) -> list[Write]:
    numbers = {number for write in writes for number in write.users.chunks}
    named = _union(w.parts.get(0, Bitmap()) for w in writes if w.target == ALL_USERS.target)
    gone, back = divide(named, numbers, began)
    if not (gone or back):
        return writes
    safe = [
        write._replace(
            users=write.users.without(gone),
            parts={part: users.without(gone) for part, users in write.parts.items()},
        )
        for write in writes
    ]
    return [*safe, Write.removing(ERASED, back)]


def divide(
    named: Bitmap, numbers: Collection[int], began: datetime | None
) -> tuple[Bitmap, Bitmap]:
    """Of those erased lately in some chunks, who stays erased and who comes back.

    Only a write that names a user, and `began` after their erasure, brings them back.
    """
    late = erased_since(began, numbers)
    if not (gone := chunks.bitmap(ERASED, numbers) | late):
        return gone, gone
    asked = ((gone & named) - late).positions()
    # An ID that was looked up just before its erasure has lost its row.
    sql = "SELECT position FROM tags_identifier WHERE position IN ({})"
    rows = execute_in(sql, asked[asked >= FIRST_DICTIONARY_POSITION].tolist())
    back = Bitmap.of(asked[asked < FIRST_DICTIONARY_POSITION]) | Bitmap.of([at for (at,) in rows])
    return gone - back, back


def expire_positions(before: datetime) -> list[Write]:
    """Forget the erasures made before then. Commit the result."""
    erasures = chunks.parts_of(ERASED.target) - {ERASED.part}
    recent = erasures & set(erasures_since(before)) if erasures else set()
    if erasures == recent:
        return []
    users = {part: chunks.bitmap(Source(ERASED.target, part)) for part in erasures}
    leaving = {part: users[part] for part in erasures - recent}
    leaving[ERASED.part] = _union(leaving.values()) - _union(users[part] for part in recent)
    return [Write.removing(Source(ERASED.target, part), old) for part, old in leaving.items()]


def any_recent() -> bool:
    return Chunk.objects.filter(target=ERASED.target).exists()


def erased_since(moment: datetime | None, numbers: Collection[int]) -> Bitmap:
    """In some chunks."""
    return _union(chunks.bitmap(Source(ERASED.target, n), numbers) for n in erasures_since(moment))


def erasures_since(moment: datetime | None) -> list[int]:
    if not moment:
        return []
    sql = "SELECT id FROM tags_change WHERE at >= %s AND action = 'erased'"
    return [pk for (pk,) in execute(sql, [connection.ops.adapt_datetimefield_value(moment)])]


def _union(bitmaps: Iterable[Bitmap]) -> Bitmap:
    return reduce(or_, bitmaps, Bitmap())
