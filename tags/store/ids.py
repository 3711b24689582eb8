"""IDs and their positions. Finding a position and assigning one are different calls."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import compress

import numpy as np
from django.utils.translation import gettext as _

from config.database import batches, execute, execute_in, insert, reading
from config.errors import Conflict, Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.store import fence, orphans, tombstones, twins
from tags.store.lock import writing
from tags.store.spellings import folded, match_key, plain, trimmed
from tags.store.writer import Writer

MAX_LENGTH = 255
UNKNOWN = -1
NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PLAIN = re.compile("0|[1-9][0-9]{0,9}")
_PER_TRANSACTION = 20_000
# Spelled as in the index identifier_folded, which holds only the IDs that folding changes.
_FOLDED = "ltrim(lower(text), '0')"
_UNFOLDED = f"FROM tags_identifier WHERE text <> {_FOLDED}"


def clean_id(raw: str | int) -> str:
    """Invisible ends stay for now, since an ID that is stored with them is found by them."""
    text = str(raw).strip()
    if not trimmed(text):
        raise Refusal(_("An ID is empty. Fill it in or leave it out."))
    if len(text) > MAX_LENGTH:
        raise Refusal(
            _("The ID %(id)s is longer than %(limit)s characters. Check that it is an ID.")
            % {"id": quoted(text), "limit": MAX_LENGTH}
        )
    if NOT_TEXT.search(text):
        raise Refusal(_("The ID %s holds a control character. Remove it.") % quoted(text))
    return text


def find(ids: Sequence[str]) -> Integers:
    """The position of each clean ID, or UNKNOWN. Having a position does not make one a user.

    An exact spelling comes first, and then any other with the same `match_key`.
    """
    return _looked_up(ids, [own_position(text) for text in ids])


def _looked_up(ids: Sequence[str], positions: list[int]) -> Integers:
    known = _look_up({text for text, at in zip(ids, positions, strict=True) if at == UNKNOWN})
    return np.array([known.get(*pair) for pair in zip(ids, positions, strict=True)], np.int64)


def find_or_former(ids: Sequence[str]) -> Integers:
    """As `find`, but an erased ID has the position that `assign` would give it."""
    positions = find(ids)
    if former := tombstones.former(list(compress(ids, (positions == UNKNOWN).tolist()))):
        known = zip(ids, positions.tolist(), strict=True)
        positions[:] = [former[text].position if text in former else at for text, at in known]
    return positions


def as_stored(ids: Sequence[str]) -> list[str]:
    """Each clean ID as its user spells it or, if it is new, as `assign` would store it."""
    with reading():
        known = _look_up({text for text in ids if own_position(text) == UNKNOWN})
        stored = dict(zip(known, ids_at(np.array(list(known.values()), np.int64)), strict=True))
    first: dict[str, str] = {}
    return [stored.get(text) or first.setdefault(match_key(text), trimmed(text)) for text in ids]


def stored_id(raw: str | int) -> str:
    return as_stored([clean_id(raw)])[0]


def assign(
    ids: Sequence[str], began: datetime | None = None, *, keep_erased: bool = False
) -> Integers:
    """The position of each clean ID, made where there is none, in short transactions.

    An erased ID gets the position that it had. It gets no row with `keep_erased`, nor if it was
    erased since the write `began`.
    """
    positions, end = _find_and_keep(ids)
    missing = np.flatnonzero(positions == UNKNOWN).tolist()
    keys = [match_key(ids[index]) for index in missing]
    first = {key: ids[index] for key, index in zip(keys[::-1], missing[::-1], strict=True)}
    made: dict[str, int] = {}
    # In sorted order each transaction touches few pages of the index.
    for batch in batches(sorted(first), _PER_TRANSACTION):
        texts = [trimmed(first[key]) for key in batch]
        with writing():
            undisturbed = _next_position() == end
            placed = _place(texts, began, keep_erased=keep_erased, undisturbed=undisturbed)
            end = _next_position() if undisturbed else end
        made.update(zip(batch, map(placed.__getitem__, texts), strict=True))
    positions[missing] = [made[key] for key in keys]
    return positions


def _next_position() -> int:
    return execute("SELECT next_position FROM tags_installation")[0][0]


def _place(
    texts: list[str], began: datetime | None, *, keep_erased: bool, undisturbed: bool
) -> dict[str, int]:
    """`undisturbed` says that no other writer has made a position since they were looked up."""
    former = tombstones.former(texts)
    placed, rows = _look_up(former if undisturbed else texts), {}
    former = {text: each for text, each in former.items() if text not in placed}
    late = fence.erasures_since(began) if former else []
    for text, (position, erasure) in former.items():
        placed[text] = position
        if erasure is None or not (keep_erased or erasure in late):
            rows[text] = position
    new = [text for text in texts if text not in placed]
    [(end,)] = execute(
        "UPDATE tags_installation SET next_position = next_position + %s RETURNING next_position",
        [len(new)],
    )
    rows.update(zip(new, range(end - len(new), end), strict=True))
    _store(rows)
    return placed | rows


def _store(rows: dict[str, int]) -> None:
    odd = {text: simple for text in rows if (simple := plain(text)) != text}
    insert(
        "INSERT INTO tags_identifier (text, position) VALUES {}",
        (row for row in rows.items() if row[0] not in odd),
    )
    insert(
        "INSERT INTO tags_identifier (text, position, plain) VALUES {}",
        ((text, rows[text], simple) for text, simple in odd.items()),
    )
    families = defaultdict(set)
    for simple, _text, position in _spelled_otherwise(odd.get(text, text) for text in rows):
        families[simple].add(position)
    for simple, position in exactly(families).items():
        families[simple].add(position)
    if writes := twins.link([family for family in families.values() if len(family) > 1]):
        Writer().write(writes)


def _find_and_keep(ids: Sequence[str]) -> tuple[Integers, int]:
    """Also returns what was then the next position."""
    own = [own_position(text) for text in ids]
    if UNKNOWN not in own:
        return np.array(own, np.int64), 0
    with reading():
        positions, end = _looked_up(ids, own), _next_position()
        marked = orphans.marked_among(Bitmap.of(positions[positions >= FIRST_DICTIONARY_POSITION]))
    if not marked:
        return positions, end
    orphans.unmark(marked)
    return _looked_up(ids, own), end  # Some may have been removed just before.


def any_unfolded() -> bool:
    """Whether some ID has a capital letter or a leading zero."""
    return bool(execute(f"SELECT 1 {_UNFOLDED} AND {_FOLDED} >= '' LIMIT 1"))


def lookalikes(ids: Sequence[str]) -> list[tuple[str, int]]:
    """Each of these with the position of every ID that differs only in case or leading zeros."""
    asking: dict[str, list[str]] = defaultdict(list)
    for text in ids:
        asking[folded(text)].append(text)
        if not text.isascii():  # SQLite lowers only ASCII letters.
            for spelling in (text.upper(), text.capitalize()):
                asking[spelling.encode().lower().decode().lstrip("0")].append(text)
    sql = f"SELECT {_FOLDED}, text, position {_UNFOLDED} AND {_FOLDED} IN ({{}})"
    rows = execute_in(sql, sorted(asking))
    # An ID in its folded form is not in that index.
    keys = [key for key, texts in asking.items() if texts != [key]]
    spelled = [key or "0" for key in keys]
    rows += zip(keys, spelled, find(spelled).tolist(), strict=True)
    return [
        (text, position)
        for key, other, position in rows
        for text in asking[key]
        if position != UNKNOWN and text != other
    ]


def found(ids: Sequence[str]) -> Bitmap:
    positions = find(ids)
    return Bitmap.of(positions[positions != UNKNOWN])


def assigned(ids: Sequence[str], *, keep_erased: bool = False) -> Bitmap:
    return Bitmap.of(assign(ids, keep_erased=keep_erased))


def ids_at(positions: Integers) -> list[str]:
    wanted = positions[positions >= FIRST_DICTIONARY_POSITION].tolist()
    sql = "SELECT position, text FROM tags_identifier WHERE position IN ({})"
    texts: dict[int, str] = dict(execute_in(sql, wanted))
    if len(texts) < len(set(wanted)):
        raise Conflict(_("Some of these users have just been erased. Try again."))
    return [str(at) if at < FIRST_DICTIONARY_POSITION else texts[at] for at in positions.tolist()]


def own_position(text: str) -> int:
    fits = _PLAIN.fullmatch(text) and int(text) < FIRST_DICTIONARY_POSITION
    return int(text) if fits else UNKNOWN


def _rows(ids: Iterable[str]) -> dict[str, int]:
    sql = "SELECT text, position FROM tags_identifier WHERE text IN ({})"
    return dict(execute_in(sql, sorted(ids)))


def exactly(ids: Collection[str]) -> dict[str, int]:
    """The positions of those that have one just as they are spelled."""
    own = {text: at for text in ids if (at := own_position(text)) != UNKNOWN}
    return own | _rows(text for text in ids if text not in own)


def _look_up(ids: Collection[str]) -> dict[str, int]:
    found = _rows(ids)
    if len(found) == len(ids):
        return found
    keys = {text: match_key(text) for text in ids if text not in found}
    changed = [text for text, key in keys.items() if key != text]
    exact = exactly({other for text in changed for other in (trimmed(text), keys[text])})
    earliest: dict[str, int] = {}
    for _plain, text, position in _spelled_otherwise(map(plain, keys)):
        key = match_key(text)
        earliest[key] = min(position, earliest.get(key, position))
    for text, key in keys.items() if exact or earliest else ():
        if (at := exact.get(trimmed(text), exact.get(key, earliest.get(key)))) is not None:
            found[text] = at
    return found


def _spelled_otherwise(plain_ids: Iterable[str]) -> list[tuple[str, str, int]]:
    """The rows that have these plain spellings, but another as their text."""
    sql = "SELECT plain, text, position FROM tags_identifier WHERE plain IS NOT NULL"
    if not execute(f"{sql} ORDER BY plain LIMIT 1"):
        return []
    return execute_in(f"{sql} AND plain IN ({{}})", sorted(set(plain_ids)))
