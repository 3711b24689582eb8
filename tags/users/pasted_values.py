"""Pasted "IDs" that are really addresses, phone numbers or other values of a text attribute."""

import re
from itertools import compress
from typing import NamedTuple

import numpy as np

from core.database import reading
from tags.bitmaps.bitmap import Bitmap
from tags.store import ids
from tags.users import contact_signs, lookup, near_values, pasted
from tags.users.contact_signs import Sign
from tags.users.lookalikes import Lookalikes

_ADDRESS = re.compile(r"""(?<![^\s<>()\[\],;:"“”，；、])[^\s<>()\[\],;:"“”，；、@]+@[\w.-]*\w""")


class Matched(NamedTuple):
    attribute: str
    users: Bitmap  # With the retired.
    retired: int
    unmatched: list[str]
    question: str  # About those who nearly match, until it has an answer.


def sign_in(text: str, tag: str) -> Sign | None:
    """The attribute to ask about, if the text may hold its values."""
    values = [value for value in _values(text) if not ids.NOT_TEXT.search(value)]
    if not values:
        return None
    positions = ids.find(values)
    users = np.where(Lookalikes().known.holds(positions), positions, ids.UNKNOWN)
    return contact_signs.find(lookup.as_array(values), users, suppressing=pasted.suppresses(tag))


def matched(text: str, name: str, tag: str, answer: str) -> Matched:
    """`answer` says if values that nearly match a user's are the `same` or `new`."""
    values = _values(text)
    with reading():
        attribute = lookup.attribute_named(name)
        search = near_values.Search(attribute, answer, suppressing=pasted.suppresses(tag))
        found = search.matches(lookup.as_array(values))
        retired = ~lookup.are_current((users := found.users()).positions())
    unmatched = list(compress(values, found.counts == 0))
    return Matched(attribute.name, users, int(retired.sum()), unmatched, search.question())


def addresses_in(line: str) -> list[str]:
    return [address.lstrip("'`‘") for address in _ADDRESS.findall(line)]


def _values(text: str) -> list[str]:
    """Distinct. Of a line with addresses only those count, as in `"Li, Ann" <a@example.com>`."""
    values: list[str] = []
    for line in pasted.lines_in(text):
        values += addresses_in(line) or map(pasted.unquoted, pasted.cells_in(line))
    return [value for value in dict.fromkeys(values) if value]
