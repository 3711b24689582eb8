"""IDs and their positions. Finding a position and assigning one are different calls."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
from django.utils.translation import gettext as _

from config.database import batches, execute, execute_in, insert, reading
from config.errors import Conflict, Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.store import fence, orphans
from tags.store.lock import writing

MAX_LENGTH = 255
UNKNOWN = -1
NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PLAIN = re.compile("0|[1-9][0-9]{0,9}")
_PER_TRANSACTION = 20_000
# Spelled as in the index identifier_folded, which holds only the IDs that folding changes.
_FOLDED = "ltrim(lower(text), '0')"
_UNFOLDED = f"FROM tags_identifier WHERE text <> {_FOLDED}"


def clean_id(raw: str | int) -> str:
    text = str(raw).strip()
    if not text:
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
    """The position of each clean ID, or UNKNOWN. Having a position does not make one a user."""
    return _looked_up(ids, [own_position(text) for text in ids])


def _looked_up(ids: Sequence[str], positions: list[int]) -> Integers:
    known = _look_up({text for text, at in zip(ids, positions, strict=True) if at == UNKNOWN})
    return np.array([known.get(*pair) for pair in zip(ids, positions, strict=True)], np.int64)


def assign(ids: Sequence[str], began: datetime | None = None) -> Integers:
    """The position of each clean ID, made where there is none, in short transactions.

    An ID that was erased since the write `began` gets no row, and a position that is not written.
    """
    positions = _find_and_keep(ids)
    if erased := fence.last_positions(ids, began):  # A later write may have brought some back.
        positions[:] = [erased.get(*pair) for pair in zip(ids, positions.tolist(), strict=True)]
    missing = np.flatnonzero(positions == UNKNOWN).tolist()
    made: dict[str, int] = {}
    # In sorted order each transaction touches few pages of the index.
    for batch in batches(sorted({ids[index] for index in missing}), _PER_TRANSACTION):
        with writing():
            raced = _look_up(batch) | fence.last_positions(batch, began)
            new = [text for text in batch if text not in raced]
            [(end,)] = execute(
                "UPDATE tags_installation SET next_position = next_position + %s"
                " RETURNING next_position",
                [len(new)],
            )
            rows = list(zip(new, range(end - len(new), end), strict=True))
            insert("INSERT INTO tags_identifier (text, position) VALUES {}", rows)
        made.update(raced)
        made.update(rows)
    positions[missing] = [made[ids[index]] for index in missing]
    return positions


def _find_and_keep(ids: Sequence[str]) -> Integers:
    own = [own_position(text) for text in ids]
    if UNKNOWN not in own:
        return np.array(own, np.int64)
    with reading():
        positions = _looked_up(ids, own)
        marked = orphans.marked_among(Bitmap.of(positions[positions >= FIRST_DICTIONARY_POSITION]))
    if not marked:
        return positions
    orphans.unmark(marked)
    return _looked_up(ids, own)  # Some may have been removed just before.


def any_unfolded() -> bool:
    """Whether some ID has a capital letter or a leading zero."""
    return bool(execute(f"SELECT 1 {_UNFOLDED} AND {_FOLDED} >= '' LIMIT 1"))


def lookalikes(ids: Sequence[str]) -> list[tuple[str, int]]:
    """Each of these with the position of every ID that differs only in case or leading zeros."""
    asking: dict[str, list[str]] = defaultdict(list)
    for text in ids:
        asking[text.lower().lstrip("0")].append(text)
        if not text.isascii():  # SQLite lowers only ASCII letters.
            for spelling in (text.upper(), text.capitalize()):
                asking[spelling.encode().lower().decode().lstrip("0")].append(text)
    sql = f"SELECT {_FOLDED}, text, position {_UNFOLDED} AND {_FOLDED} IN ({{}})"
    rows = execute_in(sql, sorted(asking))
    # An ID in its folded form is not in that index.
    plain = [key for key, texts in asking.items() if texts != [key]]
    spelled = [key or "0" for key in plain]
    rows += zip(plain, spelled, find(spelled).tolist(), strict=True)
    return [
        (text, position)
        for key, other, position in rows
        for text in asking[key]
        if position != UNKNOWN and text != other
    ]


def found(ids: Sequence[str]) -> Bitmap:
    positions = find(ids)
    return Bitmap.of(positions[positions != UNKNOWN])


def assigned(ids: Sequence[str]) -> Bitmap:
    return Bitmap.of(assign(ids))


def ids_at(positions: Integers) -> list[str]:
    wanted = positions[positions >= FIRST_DICTIONARY_POSITION].tolist()
    sql = "SELECT position, text FROM tags_identifier WHERE position IN ({})"
    texts: dict[int, str] = dict(execute_in(sql, wanted))
    if len(texts) < len(set(wanted)):
        raise Conflict(_("Some of these users have just been erased. Try again."))
    return [str(at) if at < FIRST_DICTIONARY_POSITION else texts[at] for at in positions.tolist()]


def own_position(text: str) -> int:
    plain = _PLAIN.fullmatch(text) and int(text) < FIRST_DICTIONARY_POSITION
    return int(text) if plain else UNKNOWN


def _look_up(ids: Iterable[str]) -> dict[str, int]:
    sql = "SELECT text, position FROM tags_identifier WHERE text IN ({})"
    return dict(execute_in(sql, sorted(ids)))
