"""The users whom something typed in place of an ID may mean: an address, a number or a name."""

from typing import NamedTuple

import numpy as np

from core.database import reading
from tags.store import ids
from tags.users import lookup


class Person(NamedTuple):
    id: str
    attribute: str  # The first that has the text.
    retired: bool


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
        listed = [
            Person(id, attributes[which[at]].name, bool(retired[at]))
            for at, id in zip(shown, ids.ids_at(positions[shown]), strict=True)
        ]
    return People(listed, len(positions) - len(listed))
