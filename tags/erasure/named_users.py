"""Whom a request for erasure names: by ID or, as most arrive, by an address."""

import shlex
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Conflict, listing, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.imports.options import match_option, matched_attribute
from tags.imports.stored_data import SHORT_NUMBER
from tags.store import ids
from tags.store.retired import never_users
from tags.users import lookup, property_holders
from tags.users.lookalikes import erased_among
from tags.users.own_texts import ADDRESS

_IDS_SHOWN = 5


class Named(NamedTuple):
    ids: list[str]
    unmatched: int = 0  # The values that gave no ID.
    doubt: str = ""  # Why these may not be the users who are meant.
    remedy: str = ""  # The flags that settle it.
    all_matches: bool = False  # The `ids` include those about whom there is doubt.

    def unless_doubtful(self) -> "Named":
        if self.doubt:
            raise Conflict(f"{self.doubt} {self.remedy}")
        return self


def find(given: Sequence[str], match: str = "", *, all_matches: bool = False) -> Named:
    """`given` are clean IDs or, with `match`, values of that text attribute."""
    given = list(dict.fromkeys(given))
    if not (attribute := matched_attribute(match)):
        named = Named(given) if match else _by_id(given)
        return named if match or named.doubt else _with_holders(named, all_matches)
    with reading():
        found = lookup.matches(lookup.attribute_named(attribute), lookup.as_array(given))
        users = ids.ids_at(np.unique(found.pairs()[1]))
    unmatched = list(compress(given, found.counts == 0))
    # As an ID that is no user's, an address still goes from stored files and queries.
    addresses = list(filter(ADDRESS.fullmatch, unmatched))
    named = Named([*users, *addresses], len(unmatched) - len(addresses))
    named = _with_holders(named, all_matches)
    if all_matches or not len(shared := np.flatnonzero(found.counts > 1)):
        return named
    doubt = _("%(value)s belongs to %(count)s users, such as %(ids)s. Shared values: %(values)s.")
    said = {
        "value": quoted(given[shared[0]]),
        "count": f"{found.counts[shared[0]]:,}",
        "ids": listing(map(quoted, ids.ids_at(found.of(shared[:1]).pairs()[1][:_IDS_SHOWN]))),
        "values": f"{len(shared):,}",
    }
    return _in_doubt(named, doubt % said)


def _in_doubt(named: Named, doubt: str) -> Named:
    remedy = _("Name those whom you mean by their IDs, or erase them all with --all-matches.")
    return named._replace(doubt=doubt, remedy=remedy, all_matches=True)


def _with_holders(named: Named, all_matches: bool) -> Named:
    """An address in an order may be the buyer's, or that of someone to whom they sent it."""
    addresses = _strangers(list(filter(ADDRESS.fullmatch, named.ids)))
    others, doubt = Bitmap(), ""
    with reading():
        known = ids.found(named.ids) if addresses else Bitmap()
    for property, address, users in property_holders.holders(addresses):
        if users - known and not doubt:
            doubt = _("%(value)s is in the property %(name)s of occurrences of the user %(id)s.")
            user = ids.ids_at((users - known).positions()[:1])[0]
            doubt %= {"value": quoted(address), "name": quoted(property.name), "id": quoted(user)}
        others |= users - known
    if not others:
        return named
    named = named._replace(ids=[*named.ids, *ids.ids_at(others.positions())])
    return named if all_matches else _in_doubt(named, doubt)


def _by_id(given: list[str]) -> Named:
    """An address that is taken for an unknown ID would erase nobody. Beside their ID it is fine."""
    attributes = lookup.text_attributes()
    strangers = _strangers(given) if attributes else []
    for attribute in attributes if strangers else ():
        with reading():
            found, named = lookup.matches(attribute, lookup.as_array(strangers)), ids.found(given)
        which, positions = found.pairs()
        missed = np.setdiff1d(which, which[named.holds(positions)])
        if len(missed):
            value = strangers[missed[0]]
            doubt = _("%(value)s is no user's ID, but it is a user's value of %(name)s.")
            remedy = _("To erase that user, use --match %s. To erase only the ID, use --match id.")
            said = {"value": quoted(value), "name": quoted(attribute.name)}
            return Named(given, 0, doubt % said, remedy % shlex.quote(match_option(attribute.name)))
    return Named(given)


def _strangers(given: list[str]) -> list[str]:
    """Those that are no user's ID, no erased one, and no short number, which could be anything."""
    texts = [text for text in given if not SHORT_NUMBER.fullmatch(text)]
    with reading():
        positions = ids.find(texts)
        found = Bitmap.of(positions[positions != ids.UNKNOWN])
        texts = list(compress(texts, ~(found - never_users(found)).holds(positions)))
    erased = erased_among(texts)
    return [text for text in texts if text not in erased]
