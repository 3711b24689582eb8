"""Users whose address or phone number is nearly a given one, so that no opt-out is missed.

An SMS tool writes `+447700900123` for `07700 900123`, and a record may hold two addresses. Only a
person can say whether those are the same people, so whoever finds some asks.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.database import batches_by_size, reading
from core.errors import quoted
from tags.attribute_types import contacts
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.formats.table import mask
from tags.query import text_keys
from tags.query.program import Source
from tags.store import chunks, texts
from tags.store.match_keys import BLANKS
from tags.users import lookup
from tags.users.lookup import Matches, TextAttribute

_TEXTS_AT_ONCE = 500_000
_NOT_BARE = r"[^\w@.+-]|\.$"
_BETWEEN_ADDRESSES = r'[\s<>()\[\],;:/|"“”、]+'
_NOT_ONE_NUMBER = r"[^0-9 ()+-]|\(0\)"
_BETWEEN_NUMBERS = r"[,;|、]| / "
_NOT_DIALLED = r"\(0\)|\.0+$|(x|ext\.?) ?[0-9]+$|[^0-9+]"
_MOST_DIGITS = 17
_SHORTEST = 10**6
_SHORTEST_NATIONAL = 10**7  # A shorter one would end too many others.
_POWERS = 10 ** np.arange(_MOST_DIGITS + 1)

Pairs = tuple[Integers, Integers]  # The numbers of values, and the positions of users.


class Search:
    """Matches values as `lookup` does, and also finds who nearly matches.

    `answer` is `same` to match those too, `new` to leave them out, and blank until it is known.
    """

    def __init__(self, attribute: TextAttribute, answer: str, *, suppressing: bool) -> None:
        self._attribute, self._suppressing = attribute, suppressing
        self._same, self._new = answer == "same", answer == "new"
        self._near, self._matched = Bitmap(), Bitmap()
        self._examples: list[tuple[pa.Array, Integers]] = []

    def matches(self, values: pa.Array) -> Matches:
        asked = values.dictionary_encode()
        with reading():
            found = lookup.matches(self._attribute, asked.dictionary)
            if not self._new:
                found = self._widened(asked.dictionary, found)
        return found.of(asked.indices.to_numpy())

    def question(self) -> str:
        """After the last `matches`. Blank if nobody would be missed."""
        if not (missed := self._near - self._matched):
            return ""
        value, position = next(
            (values[int(left.argmax())].as_py(), positions[left.argmax()])
            for values, positions in self._examples
            if (left := missed.holds(positions)).any()
        )
        with reading():
            theirs = list(texts.of_users(self._attribute.pk, Bitmap.of([position])))
        said = _(
            "Users whose %(name)s nearly matches, and who would be missed: %(count)s. One has"
            " %(stored)s, for %(given)s."
        )
        return said % {
            "name": quoted(self._attribute.name),
            "count": f"{len(missed):,}",
            "stored": quoted(theirs[0][1][0].as_py() if theirs else ""),
            "given": quoted(value),
        }

    def _widened(self, values: pa.Array, found: Matches) -> Matches:
        """A value that has found someone may still miss another user's opt-out."""
        doubtful = np.flatnonzero((found.counts == 0) | self._suppressing | self._same)
        which, positions = _near(self._attribute, values.take(doubtful))
        if self._same:
            exact = np.column_stack(found.pairs())
            both = np.unique(np.vstack([exact, np.column_stack([which, positions])]), axis=0)
            return lookup.grouped(both[:, 0], both[:, 1], len(values))
        self._matched |= found.users()
        self._near |= Bitmap.of(positions)
        left = ~self._matched.holds(positions)
        self._examples.append((values.take(doubtful[which[left]]), positions[left]))
        return found


def _near(attribute: TextAttribute, values: pa.Array) -> Pairs:
    """Some of those who match exactly come too. It reads every text of the attribute."""
    pairs = [(np.empty(0, np.int64), np.empty(0, np.int64))]
    if pc.match_substring(values, "@").true_count:
        inside = _addresses_inside(values)
        which, positions = lookup.matches(attribute, inside["key"].combine_chunks()).pairs()
        pairs.append((inside["row"].to_numpy()[which], positions))
        bare = _keyed(text_keys.keys(values), np.arange(len(values)))
        pairs += _sharing(attribute, pa.concat_tables([bare, inside]), _addresses_inside)
    elif _are_phones(attribute, values):
        pairs += _sharing(attribute, phone_keys(values, given=True), phone_keys)
    which, positions = map(np.concatenate, zip(*pairs, strict=True))
    return which, positions


def _are_phones(attribute: TextAttribute, values: pa.Array) -> bool:
    sample = values[: contacts.SAMPLE].to_pylist()
    return contacts.kind_of(attribute.name, sample) == contacts.Contact.PHONE


def _sharing(
    attribute: TextAttribute, wanted: pa.Table, keyed: Callable[[pa.Array], pa.Table]
) -> Iterator[Pairs]:
    """Where a key of a user's text is one of those `wanted`."""
    if not len(wanted):
        return
    stored = texts.of_users(attribute.pk, chunks.bitmap(Source(attribute.pk)))
    for some in batches_by_size(stored, lambda piece: len(piece[0]), _TEXTS_AT_ONCE):
        positions, theirs = zip(*some, strict=True)
        met = keyed(pa.concat_arrays(theirs)).join(
            wanted, "key", join_type="inner", left_suffix=" stored"
        )
        yield met["row"].to_numpy(), np.concatenate(positions)[met["row stored"].to_numpy()]


def _keyed(keys: pa.Array | Integers, rows: Integers) -> pa.Table:
    return pa.table({"key": keys, "row": rows})


def _addresses_inside(values: pa.Array) -> pa.Table:
    """Of the values that are more than an address, such as `Ann <a@example.com>; b@example.com`."""
    words, rows = _split(
        values, mask(pc.match_substring_regex(values, _NOT_BARE)), _BETWEEN_ADDRESSES
    )
    addresses = _keyed(pc.utf8_trim(words, f"{BLANKS}'`‘’."), rows)
    return addresses.filter(pc.match_substring(words, "@"))


def _split(values: pa.Array, among: np.ndarray, pattern: str) -> tuple[pa.Array, Integers]:
    """The pieces of some values, folded, each with the number of its value."""
    pieces = pc.split_pattern_regex(text_keys.keys(values.filter(among)), pattern)
    return pieces.flatten(), np.flatnonzero(among)[pieces.value_parent_indices().to_numpy()]


def phone_keys(values: pa.Array, *, given: bool = False) -> pa.Table:
    """A `given` and a stored number share a key if only zeros or a country code lead one."""
    odd = mask(pc.match_substring_regex(values, _NOT_ONE_NUMBER))
    pieces, rows = _split(values, odd, _BETWEEN_NUMBERS)
    dialled = pc.replace_substring_regex(pieces, _NOT_DIALLED, "")
    written = pa.concat_arrays([values.filter(~odd), dialled])
    rows = np.concatenate([np.flatnonzero(~odd), rows])
    digits = lookup.letters_and_digits(written)
    lengths = pc.binary_length(digits).to_numpy()
    fit = (lengths > 0) & (lengths <= _MOST_DIGITS)
    numbers, rows = digits.filter(fit).cast(pa.int64()).to_numpy(), rows[fit]
    national = ~mask(pc.match_substring(written, "+"))[fit]
    # The remainder by 3 says what a key meets: a whole number, a given one's end or a stored one's.
    as_end, as_national = (1, 2) if given else (2, 1)
    forms = [(numbers * 3, numbers >= _SHORTEST), (numbers * 3 + as_national, national)]
    lengths = _POWERS.searchsorted(numbers, "right")
    for code in (1, 2, 3):
        ends = numbers % _POWERS[(lengths - code).clip(0)]
        forms.append((ends * 3 + as_end, ends >= _SHORTEST_NATIONAL))
    return pa.concat_tables(_keyed(keys[kept], rows[kept]) for keys, kept in forms)
