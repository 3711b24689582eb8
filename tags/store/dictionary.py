"""The dictionary: a row for each ID that is not its own position."""

import operator
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import cast

import numpy as np
from django.db import connection
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from core.database import execute, reading
from core.errors import Conflict
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.store import id_planes, id_rows, orphans, tombstones, twins
from tags.store.id_ranges import UNKNOWN, as_integer
from tags.store.lock import writing
from tags.store.match_keys import keys_of, match_key, plain, plains_of, trimmed
from tags.store.writer import Writer

PER_TRANSACTION = 20_000  # At most.
_AT_FIRST = 2000
_AT_LEAST = 500
_SECONDS = 0.03  # What a transaction's work should take.
_LINES_OF_DIGITS = re.compile("(?:[1-9][0-9]{0,9}\n)*+")
_Mask = NDArray[np.bool_]


def exact(texts: Sequence[str]) -> Integers:
    """The position of each ID that has a row just as it is spelled, or UNKNOWN."""
    return np.maximum(id_rows.look_up(list(texts)), UNKNOWN)


def find(texts: Sequence[str]) -> Integers:
    """An exact spelling comes first, and then any other with the same `match_key`."""
    positions = id_rows.look_up(texts := list(texts))
    if not len(missing := np.flatnonzero(positions < 0)):
        return positions
    # An ID can match only a row with the same plain spelling, and most have none.
    rest, related = _taken(texts, missing), positions[missing] == id_rows.RESPELLED
    plains = plains_of(keys_of(rest))
    if len(odd := np.flatnonzero(_differing(rest, plains))):
        related[odd] = _related(_taken(plains, odd))
    positions[missing] = UNKNOWN
    if related.any():
        positions[missing[related]] = _by_match_key(_taken(texts, missing[related]))
    return positions


def _taken(texts: list[str], indices: Integers) -> list[str]:
    if np.array_equal(indices, np.arange(len(texts))):
        return texts
    return list(map(texts.__getitem__, indices.tolist()))


def _differing(texts: list[str], others: list[str]) -> _Mask:
    if texts == others:
        return np.zeros(len(texts), np.bool_)
    return np.fromiter(map(operator.ne, texts, others), np.bool_)


def _related(plains: list[str]) -> _Mask:
    """Whether some row has each plain spelling."""
    return id_rows.look_up(plains) != UNKNOWN


def _by_match_key(texts: list[str]) -> list[int]:
    keys = [match_key(text) for text in texts]
    spelled = _rows({*map(trimmed, texts), *keys})
    earliest: dict[str, int] = {}
    # An integer is another user than one who was stored with invisible ends around it.
    unmatched = (key for key in keys if key not in spelled and as_integer(key) == UNKNOWN)
    for _plain, text, position in id_rows.spelled_otherwise(map(plain, unmatched)):
        key = match_key(text)
        earliest[key] = min(position, earliest.get(key, position))
    return [
        spelled.get(trimmed(text), spelled.get(key, earliest.get(key, UNKNOWN)))
        for text, key in zip(texts, keys, strict=True)
    ]


def _rows(texts: Iterable[str]) -> dict[str, int]:
    asked = list(texts)
    found = zip(asked, exact(asked).tolist(), strict=True)
    return {text: position for text, position in found if position != UNKNOWN}


def assign(texts: Sequence[str], began: datetime | None, *, keep_erased: bool) -> Integers:
    """As `ids.assign`, for IDs that are not plain integers below 2^32."""
    positions = _find_and_keep(texts)
    if not len(missing := np.flatnonzero(positions == UNKNOWN)):
        return positions
    new = _taken(list(texts), missing)
    # In sorted order each transaction touches few pages of the index.
    keys, places = id_rows.ascending(keys_of(new))
    first = np.unique(places, return_index=True)[1]
    if (new := _taken(new, first)) != keys:
        new = list(map(trimmed, new))
    made = in_short_transactions(
        len(keys), lambda some: _place(new[some], keys[some], began, keep_erased=keep_erased)
    )
    positions[missing] = made[places]
    return positions


def in_short_transactions(count: int, place: Callable[[slice], Integers]) -> Integers:
    """The positions of so many IDs, which `place` gives for one slice of them after another."""
    made, done = np.empty(count, np.int64), 0
    # Cutting them up inside a caller's transaction would let no other writer in.
    size = count if connection.in_atomic_block else min(_AT_FIRST, PER_TRANSACTION)
    while done < count:
        some = slice(done, done := done + size)
        with writing(ahead=True):
            start = time.perf_counter()
            made[some] = place(some)
            size = _paced(size, time.perf_counter() - start)
    return made


def _paced(size: int, seconds: float) -> int:
    """An ID costs many times more where it falls between stored ones, each on its own page."""
    fitting = int(size * _SECONDS / max(seconds, _SECONDS / 4))
    return min(max(fitting, _AT_LEAST), PER_TRANSACTION)


def _find_and_keep(texts: Sequence[str]) -> Integers:
    with reading():
        positions = find(texts)
        marked = orphans.marked_among(Bitmap.of(positions[positions != UNKNOWN]))
    if not marked:
        return positions
    orphans.unmark(marked)
    return find(texts)  # Some may have been removed just before.


def _place(
    texts: list[str], keys: list[str], began: datetime | None, *, keep_erased: bool
) -> Integers:
    """For IDs with distinct keys, which another writer may have stored since they were sought."""
    plains, positions = plains_of(keys), np.full(len(texts), UNKNOWN)
    if (related := _related(plains)).any():
        positions[related] = find(_taken(texts, np.flatnonzero(related)))
    wanting, returning = np.flatnonzero(positions == UNKNOWN), []
    if former := tombstones.former(_taken(texts, wanting)):
        late = tombstones.erasures_since(began)
        for at in (at for at in wanting.tolist() if texts[at] in former):
            positions[at], erasure = former[texts[at]]
            if erasure is None or not (keep_erased or erasure in late):
                returning.append(at)
    new = np.flatnonzero(positions == UNKNOWN)
    positions[new] = reserve(len(new)) + np.arange(len(new))
    stored = np.append(new, np.array(returning, np.int64))
    _add(_taken(texts, stored), _taken(plains, stored), positions[stored])
    # Of two new twins, at least one has a key that is not plain.
    if len(linked := stored[(related | _differing(keys, plains))[stored]]):
        link_twins(_taken(plains, linked))
    return positions


def reserve(count: int) -> int:
    """The first of so many new positions."""
    [(end,)] = execute(
        "UPDATE tags_installation SET next_position = next_position + %s RETURNING next_position",
        [count],
    )
    return end - count


def store(texts: Sequence[str], positions: Integers) -> None:
    """Give these IDs rows, and link them to their twins."""
    plains = plains_of(keys_of(texts := list(texts)))
    _add(texts, plains, positions)
    link_twins(plains)


def _add(texts: list[str], plains: list[str], positions: Integers) -> None:
    id_rows.add(texts, plains, positions)
    if any(map(str.isdigit, texts)):
        numbers = _integers(texts)
        id_planes.record(positions[numbers != UNKNOWN], numbers[numbers != UNKNOWN])


def _integers(texts: list[str]) -> Integers:
    """`as_integer` of each, and quickly if all are short runs of digits."""
    if not _LINES_OF_DIGITS.fullmatch("\n".join(texts) + "\n"):
        return np.fromiter(map(as_integer, texts), np.int64)
    numbers = np.fromiter(map(int, texts), np.int64)
    return np.where(numbers < FIRST_DICTIONARY_POSITION, numbers, UNKNOWN)


def link_twins(plain_ids: Iterable[str]) -> None:
    """An integer without a row is linked as its own position, which it may yet come to be."""
    families = defaultdict(set)
    for simple, _text, position in id_rows.spelled_otherwise(plain_ids):
        families[simple].add(position)
    rows = _rows(families)
    for simple, family in families.items():
        if (position := rows.get(simple, as_integer(simple))) != UNKNOWN:
            family.add(position)
    if writes := twins.link([family for family in families.values() if len(family) > 1]):
        Writer().write(writes)


def texts_at(positions: Integers) -> list[str]:
    if not all(texts := id_rows.texts_at(positions)):
        raise Conflict(_("Some of these users have just been erased. Try again."))
    return cast(list[str], texts)
