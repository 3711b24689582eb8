"""All that is kept of an erased ID: a keyed digest, and the suppressing tags that it is in.

With these, imports leave the ID out, and a user who returns is suppressed as before.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
from blake3 import blake3
from django.utils import timezone

from config.database import execute, execute_in, insert
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.models import FIRST_DICTIONARY_POSITION, Tombstone, TombstoneKey
from tags.query.program import ALL_USERS, Source
from tags.store import chunks, spellings, twins
from tags.store.merging import Write

FOR_GOOD = 0  # In place of a change's number, where a return cannot be undone.
NEW_TAG_LIFE = timedelta(days=7)
_ONE_BY_ONE = 20_000  # For more IDs it is quicker to read every tombstone.

Digests = dict[int, bytes]  # By position.


class Former(NamedTuple):
    position: int
    erased_in: int | None  # The erasure's change, unless they have returned.


def bury(change: int, users: Bitmap, texts: Mapping[str, int]) -> list[Write]:
    """Call while `writing`, before they are scrubbed, and commit the result."""
    row, _new = TombstoneKey.objects.get_or_create(pk=1, defaults={"key": secrets.token_bytes(32)})
    digest = partial(_digest, bytes(row.key))
    spelled = {position: text for text, position in texts.items()}
    digests = {
        at: digest(spellings.match_key(spelled[at]) if at in spelled else str(at))
        for at in users.positions().tolist()
    }
    rows = {}
    for at, each in digests.items():
        key = spellings.match_key(spelled.get(at, ""))
        folded = spellings.folded(key)
        unlike = (None, None) if folded == key else (digest(folded), spellings.shape(key))
        rows[each] = (each, at if at in spelled else None, change, *unlike)
    insert(
        "INSERT INTO tags_tombstone (digest, position, change, folded, shape) VALUES {}"
        " ON CONFLICT (digest) DO UPDATE SET change = excluded.change, returned_in = NULL",
        rows.values(),
    )
    writes = []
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
    """Those of these text IDs that were ever erased. Each returns to the position that it had."""
    if not (texts and (digest := _digester())):
        return {}
    digests = {text: digest(spellings.match_key(text)) for text in texts}
    sql = (
        "SELECT digest, position, CASE WHEN returned_in IS NULL THEN change END"
        " FROM tags_tombstone WHERE position IS NOT NULL AND digest IN ({})"
    )
    # Release 0.1 took an address's digest as it was spelled.
    exact = {text: digest(text) for text in texts if text != spellings.match_key(text)}
    wanted = {*digests.values(), *exact.values()}
    rows = {row[0]: Former(*row[1:]) for row in execute_in(sql, wanted)}
    pairs = [*exact.items(), *digests.items()]
    return {text: rows[each] for text, each in pairs if each in rows}


def lookalikes(texts: Collection[str]) -> list[tuple[str, str]]:
    """Each of these with the spellings that an erased ID like it may have had."""
    if not (texts and (digest := _digester())):
        return []
    folded = {text: spellings.folded(text) for text in texts}
    digests = {digest(each): each for each in folded.values()}
    shapes = defaultdict(list)
    sql = "SELECT folded, shape FROM tags_tombstone WHERE folded IN ({})"
    for each, shape in execute_in(sql, digests):
        shapes[digests[each]].append(shape)
    return [
        (text, other)
        for text, each in folded.items()
        for other in (each or "0", *(spellings.unfolded(each, s) for s in shapes.get(each, ())))
        if other != text
    ]


def among(positions: Bitmap) -> Digests:
    """Those who are erased and have not returned. Call while `reading` or `writing`."""
    if not (positions and (digest := _digester())):
        return {}
    strangers = positions - chunks.bitmap(ALL_USERS, positions.chunks)
    sql = "SELECT digest, position FROM tags_tombstone WHERE returned_in IS NULL"
    many = len(strangers) > _ONE_BY_ONE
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
