"""IDs and their positions. Finding a position and assigning one are different calls."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import partial
from itertools import compress

import numpy as np
from django.utils.translation import gettext as _

from core.database import execute, reading
from core.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.store import dictionary, id_rows, integers, tombstones
from tags.store.id_ranges import UNKNOWN as UNKNOWN
from tags.store.id_ranges import as_integer
from tags.store.match_keys import folded, keys_of, match_key, trimmed

MAX_LENGTH = 255
NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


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
    return _located(ids, integers.find, dictionary.find)


def locate(user_id: str) -> int:
    """Where a clean ID is if it is a user: `find` for one, in a third of the time.

    An integer with no row is given as its own position even outside a direct range, where there
    are no users.
    """
    if UNKNOWN < (number := as_integer(user_id)) < SPAN:  # The first range is always direct.
        return number
    if rows := execute("SELECT position FROM tags_identifier WHERE text = %s", [user_id]):
        return rows[0][0]
    return number if number != UNKNOWN else int(find([user_id])[0])


def _located(
    ids: Sequence[str],
    of_integers: Callable[[Integers], Integers],
    of_texts: Callable[[Sequence[str]], Integers],
) -> Integers:
    positions = _numbers(ids)
    textual = positions == UNKNOWN
    if textual.all():
        return of_texts(ids) if len(ids) else positions
    positions[~textual] = of_integers(positions[~textual])
    if textual.any():
        positions[textual] = of_texts(list(compress(ids, textual.tolist())))
    return positions


def _numbers(ids: Sequence[str]) -> Integers:
    """The integer that each ID means, or UNKNOWN. Invisible ends count only if stored so."""
    if not any(map(str.isdigit, keys_of(list(ids)))):
        return np.full(len(ids), UNKNOWN)
    numbers = np.array([as_integer(trimmed(text)) for text in ids], np.int64)
    spelling = np.flatnonzero(numbers != UNKNOWN).tolist()
    if padded := [at for at in spelling if not ids[at].isdigit()]:
        stored = dictionary.exact([ids[at] for at in padded]) != UNKNOWN
        numbers[np.array(padded)[stored]] = UNKNOWN
    return numbers


def find_or_former(ids: Sequence[str]) -> Integers:
    """As `find`, but an erased ID has the position that `assign` would give it."""
    return _located(ids, integers.find_or_former, _text_or_former)


def _text_or_former(ids: Sequence[str]) -> Integers:
    positions = dictionary.find(ids)
    if former := tombstones.former(list(compress(ids, (positions == UNKNOWN).tolist()))):
        known = zip(ids, positions.tolist(), strict=True)
        positions[:] = [former[text].position if text in former else at for text, at in known]
    return positions


def as_stored(ids: Sequence[str]) -> list[str]:
    """Each clean ID as its user spells it or, if it is new, as `assign` would store it."""
    with reading():
        texts = list(set(compress(ids, (_numbers(ids) == UNKNOWN).tolist())))
        positions = dictionary.find(texts)
        known = positions != UNKNOWN
        stored = dict(zip(compress(texts, known), ids_at(positions[known]), strict=True))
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
    of_texts = partial(dictionary.assign, began=began, keep_erased=keep_erased)
    return _located(ids, partial(integers.assign, began=began, keep_erased=keep_erased), of_texts)


def lookalikes(ids: Sequence[str]) -> list[tuple[str, int]]:
    """Each of these with the position of every ID that differs only in case or leading zeros."""
    asking: dict[str, list[str]] = defaultdict(list)
    for text in ids:
        asking[folded(text)].append(text)
        if not text.isascii():  # SQLite lowers only ASCII letters.
            for spelling in (text.upper(), text.capitalize()):
                asking[spelling.encode().lower().decode().lstrip("0")].append(text)
    rows = id_rows.unfolded(asking)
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


def assigned(
    ids: Sequence[str], began: datetime | None = None, *, keep_erased: bool = False
) -> Bitmap:
    return Bitmap.of(assign(ids, began, keep_erased=keep_erased))


def ids_at(positions: Integers) -> list[str]:
    texts = iter(dictionary.texts_at(positions[positions >= FIRST_DICTIONARY_POSITION]))
    return [str(at) if at < FIRST_DICTIONARY_POSITION else next(texts) for at in positions.tolist()]


def exactly(ids: Collection[str]) -> dict[str, int]:
    """The positions of those that have one just as they are spelled."""
    plain = [text for text in ids if as_integer(text) != UNKNOWN]
    texts = [text for text in ids if as_integer(text) == UNKNOWN]
    positions = [*find(plain).tolist(), *dictionary.exact(texts).tolist()]
    return {text: at for text, at in zip(plain + texts, positions, strict=True) if at != UNKNOWN}
