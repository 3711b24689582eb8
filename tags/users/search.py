"""The users whom something typed in place of an ID may mean: an address, a number or a name."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from core.database import reading
from tags.attribute_types import contacts
from tags.bitmaps.bitmap import Bitmap
from tags.store import ids, texts
from tags.users import lookup

_DETAILS = 2


class Person(NamedTuple):
    id: str
    attribute: str  # The first that has the text.
    retired: bool
    details: str  # Their other contact fields, to tell namesakes or a household apart.


class People(NamedTuple):
    listed: list[Person]
    more: int


def people(text: str, most: int = 100) -> People:
    """Those who have it as the whole of any text attribute, the retired last.

    It tells whose a private value is, so it is only for those who may see users.
    """
    value = lookup.as_array([text])
    with reading():
        attributes = lookup.text_attributes()
        found = [lookup.matches(attribute, value).pairs()[1] for attribute in attributes]
        every = np.concatenate([np.empty(0, np.int64), *found])
        positions, first = np.unique(every, return_index=True)
        which = np.repeat(np.arange(len(found)), list(map(len, found)))[first]
        retired = ~lookup.are_current(positions)
        shown = np.argsort(retired, kind="stable")[:most]
        fields, listed = _contact_fields(attributes, Bitmap.of(positions[shown])), []
        for at, id in zip(shown, ids.ids_at(positions[shown]), strict=True):
            attribute, theirs = attributes[which[at]], fields[positions[at]]
            others = [text for pk, text in theirs.items() if pk != attribute.pk][:_DETAILS]
            listed.append(Person(id, attribute.name, bool(retired[at]), " · ".join(others)))
    return People(listed, len(positions) - len(listed))


def is_contact(text: str) -> bool:
    """Whether it was more likely meant as someone's address or phone number than as an ID."""
    return contacts.kind_of("", [text]) is not None and bool(lookup.text_attributes())


def _contact_fields(
    attributes: list[lookup.TextAttribute], users: Bitmap
) -> defaultdict[int, dict[int, str]]:
    """Their texts, by position and then by attribute."""
    found: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for attribute in attributes if users else ():
        if contacts.is_contact_field(attribute.name):
            for positions, some in texts.of_users(attribute.pk, users):
                for position, text in zip(positions.tolist(), some.to_pylist(), strict=True):
                    found[position][attribute.pk] = text
    return found
