"""Finding users by a text attribute, such as their address.

Values compare as names do, and phone numbers without spaces, punctuation or the plus.
"""

import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.database import execute, reading
from core.errors import NotFound, Refusal, TooLarge, quoted
from tags.attribute_types import TEXT, TYPES, vocabulary
from tags.attribute_types.text import MAX_LENGTH
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers
from tags.models import Kind
from tags.query import text_keys
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import chunks, ids, names, texts
from tags.store.match_keys import BLANKS

MAX_IDS = 1_000_000  # In one answer.

# The patterns are for keys, which are in lower case and have no full-width forms.
_MARKS = r"[\x{200b}-\x{200f}\x{202a}-\x{202e}\x{2060}-\x{2069}\x{feff}]"
_DASHES = r"[\x{2010}-\x{2015}\x{2212}]"
_EXTENSION = r"(?:,? ?(?:x|ext\.?) ?[0-9]+)?"
_ANY_PHONE = rf"^[[:punct:]\s]*[0-9][0-9[:punct:]\s]*{_EXTENSION}$"
_DIGITS = rf"\(?[0-9](?:[ ()./-]{{0,3}}[0-9]){{6,14}}{_EXTENSION}$"
_USUAL_PHONE = rf"^'?(?:\(?\+ ?)?{_DIGITS}"
_INTERNATIONAL_PHONE = rf"^'?\(?\+ ?{_DIGITS}"
_OTHER_DIGITS = (
    r"^[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?:/[0-9]+)?$"  # An IP address.
    r"|^[0-9]+\.[0-9]+$"
    r"|^(?:19|20)[0-9]{2}[./-][0-9]{1,2}[./-][0-9]{1,2}$"
    r"|^[0-9]{1,2}[./-][0-9]{1,2}[./-](?:19|20)[0-9]{2}$"
)
_CODE_NAME = re.compile(
    r"\b(id|ip|ref|sku|no|version)\b|code|order|invoice|reference|serial|account"
    r"|card|ticket|coupon|voucher|tracking|licen[sc]e|passport|订单|单号|编号|编码|卡号|账号"
)
# As mail programs and links write them. One of the groups is the value.
_WRAPPED = (
    r"^[^<>]*<(?:mailto:)?\s*([^<>\s]+@[^<>\s]+)\s*>[,;]?$|^mailto:\s*([^?]+)(?:\?.*)?$|^tel:(.+)$"
)
_IS_ALPHANUMERIC = np.array([bytes([octet]).isalnum() for octet in range(256)])
_NONE = np.empty(0, np.int64)


class TextAttribute(NamedTuple):
    pk: int
    name: str


class Matches(NamedTuple):
    """For each of some values, a run of `positions`, ascending. Equal values share their run."""

    starts: Integers
    counts: Integers
    positions: Integers

    def of(self, values: slice | np.ndarray) -> "Matches":
        return Matches(self.starts[values], self.counts[values], self.positions)

    def firsts(self) -> Integers:
        """One user for each value that has any."""
        return self.positions[self.starts[self.counts > 0]]

    def users(self) -> Bitmap:
        """Of all the values. One that many share costs no more for being repeated."""
        shared = self.of(self.counts > 1)
        distinct = shared.of(np.unique(shared.starts, return_index=True)[1])
        return Bitmap.of(np.concatenate([self.firsts(), distinct.pairs()[1]]))

    def pairs(self) -> tuple[Integers, Integers]:
        """For each match in turn, the number of its value and the user's position."""
        values = np.repeat(np.arange(len(self.counts)), self.counts)
        before = np.cumsum(self.counts) - self.counts
        return values, self.positions[np.arange(len(values)) + (self.starts - before)[values]]


def attribute_named(name: str) -> TextAttribute:
    sql = "SELECT id, name, holds FROM tags_target WHERE kind = 'attribute' AND key = %s"
    if not (rows := execute(sql, [name_key(names.clean_name(name))])):
        raise NotFound(names.unknown(Kind.ATTRIBUTE, name))
    [(pk, name, holds)] = rows
    if not TYPES[holds].keeps_text:
        raise Refusal(not_text(name))
    return TextAttribute(pk, name)


def not_text(name: str) -> str:
    advice = _(
        "Users are found only by a text attribute, and %(name)s is not one. Press Convert on its"
        " page, or run: bitsift convert %(argument)s text."
    )
    return advice % {"name": quoted(name), "argument": shlex.quote(name)}


def text_attributes() -> list[TextAttribute]:
    sql = "SELECT id, name FROM tags_target WHERE holds = %s AND key IS NOT NULL ORDER BY id"
    return [TextAttribute(*row) for row in execute(sql, [TEXT.name])]


def matches(attribute: TextAttribute, values: pa.Array) -> Matches:
    """Every user who has each value, the retired too. `Ann <a@example.com>` is also that address.

    Its cost is that of the blocks that it reads, so give it many values at once.
    """
    asked = values.dictionary_encode()
    wanted, owners = wanted_keys(attribute.name, asked.dictionary)
    coded = wanted.dictionary_encode()
    with reading():
        read = list(texts.of_users(attribute.pk, texts.candidates(attribute.pk, coded.dictionary)))
    theirs = pa.chunked_array((keys(attribute.name, some) for _at, some in read), pa.string())
    # Those who have none of the keys sort last, past every run.
    codes = pc.index_in(theirs, coded.dictionary).to_numpy()
    codes = np.nan_to_num(codes, nan=len(coded.dictionary)).astype(np.int64)
    positions = np.concatenate([_NONE, *(at for at, _some in read)])
    by_key = grouped(codes, positions, len(coded.dictionary) + 1).of(coded.indices.to_numpy())
    if len(wanted) > len(asked.dictionary):
        which, positions = by_key.pairs()
        by_key = grouped(owners[which], positions, len(asked.dictionary))
    return by_key.of(asked.indices.to_numpy())


def ids_having(
    attribute: TextAttribute, values: Sequence[str], *, retired: bool = False
) -> list[list[str]]:
    """For each value, the IDs of the users who have it. With `retired`, those too."""
    with reading():
        found = matches(attribute, as_array(values))
        if found.counts.sum() > MAX_IDS:
            cause = _("These values match over %s users. Send fewer, or export an audience.")
            raise TooLarge(cause % f"{MAX_IDS:,}")
        which, positions = found.pairs()
        wanted = are_current(positions) | retired
        listed: list[list[str]] = [[] for _value in values]
        for at, id in zip(compress(which, wanted), ids.ids_at(positions[wanted]), strict=True):
            listed[at].append(id)
    return listed


def are_current(positions: Integers) -> np.ndarray:
    """Whether each is a user who has not retired. Call while `reading`."""
    return chunks.bitmap(ALL_USERS, Bitmap.of(positions).chunks).holds(positions)


def as_array(values: Sequence[str]) -> pa.Array:
    """One that no user could have, being too long or not Unicode, becomes blank."""
    fitting = [text if len(text) <= 2 * MAX_LENGTH else "" for text in values]
    try:
        return pa.array(fitting, pa.string())
    except UnicodeEncodeError:
        return pa.array(["" if re.search("[\ud800-\udfff]", t) else t for t in fitting], "utf8")


def keys(attribute: str, values: pa.Array) -> pa.Array:
    """What two values of the attribute of this name must share to match."""
    return _without_punctuation(attribute, _trimmed_keys(values))


def wanted_keys(attribute: str, values: pa.Array) -> tuple[pa.Array, Integers]:
    """The key of each value, then of what some values wrap. With the number of each key's value."""
    wanted, owners = _trimmed_keys(values), np.arange(len(values))
    if b"<" in (data := buffers(wanted)[1]) or b":" in data:
        wrapped = pc.match_substring_regex(wanted, _WRAPPED)
        inside = pc.replace_substring_regex(wanted.filter(wrapped), _WRAPPED, r"\1\2\3")
        wanted = pa.concat_arrays([wanted, pc.utf8_trim(inside, BLANKS)])
        owners = np.concatenate([owners, np.flatnonzero(wrapped.to_numpy(zero_copy_only=False))])
    return _without_punctuation(attribute, wanted), owners


def _trimmed_keys(values: pa.Array) -> pa.Array:
    folded = text_keys.keys(values)
    return folded if buffers(folded)[1].isascii() else pc.utf8_trim(folded, BLANKS)


def _without_punctuation(attribute: str, folded: pa.Array) -> pa.Array:
    """Only the phone numbers among them lose it."""
    if not pc.match_substring(folded, "@").false_count:
        return folded
    plain = folded
    if not buffers(folded)[1].isascii():
        plain = pc.replace_substring_regex(folded, _MARKS, "")
        plain = pc.replace_substring_regex(plain, _DASHES, "-")
    phones = pc.match_substring_regex(plain, pattern := _phone_pattern(attribute))
    if pattern == _USUAL_PHONE:
        phones = pc.and_not(phones, pc.match_substring_regex(plain, _OTHER_DIGITS))
    return pc.if_else(phones, letters_and_digits(plain), folded)


def letters_and_digits(plain: pa.Array) -> pa.Array:
    """Those of ASCII. A pattern would take ten times as long."""
    edges, data = buffers(plain)
    octets = np.frombuffer(data, np.uint8)
    kept = _IS_ALPHANUMERIC[octets]
    ends = np.concatenate([[0], np.cumsum(kept)])[edges].astype(np.int32)
    return pa.StringArray.from_buffers(len(plain), pa.py_buffer(ends), pa.py_buffer(octets[kept]))


@lru_cache(maxsize=256)
def _phone_pattern(attribute: str) -> str:
    """`12-34567` is a phone number in `phone` or `contact`, but not in `order_code`."""
    if vocabulary.is_phone_name(attribute):
        return _ANY_PHONE
    codes = vocabulary.is_code_name(attribute) or _CODE_NAME.search(vocabulary.words(attribute))
    return _INTERNATIONAL_PHONE if codes else _USUAL_PHONE


def grouped(groups: Integers, positions: Integers, count: int) -> Matches:
    order, counts = np.lexsort((positions, groups)), np.bincount(groups, minlength=count)
    return Matches(np.cumsum(counts) - counts, counts, positions[order])
