"""Signs that some "IDs" are really values of an attribute, as in a mailing tool's list of opt-outs.

Taken as IDs, they would make new users and miss the real ones.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.database import execute, reading
from core.errors import Conflict, quoted
from tags.attribute_types import CHOICE, NUMBER, contacts, vocabulary
from tags.attribute_types.contacts import Contact
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.formats.table import Mask, mask
from tags.models import Attribute
from tags.query.printer import spelled
from tags.query.program import Source
from tags.segments import audiences
from tags.store import chunks, ids
from tags.store.catalogue import parse
from tags.users import lookup, near_values, pasted

HANDLES = (Contact.EMAIL, Contact.PHONE)
_PLAINLY_CONTACT = r"@|^\+"
_MAYBE_CONTACT = r"@|(?:\pN\PN{0,3}){7}"
_WRITTEN_AS = {Contact.EMAIL: "@", Contact.PHONE: r"^[+(0]|^[0-9]+[ -][0-9]"}
_AS_IDS = {  # A pattern, and one for SQL's LIKE.
    Contact.EMAIL: (re.compile(r"^[^@]+@[^@]+$"), "%@%"),
    Contact.PHONE: (re.compile(r"^\+[0-9 ().-]{7,}$"), "+%"),
}
_CHOICES_JUDGED, _NUMBERS_JUDGED = 20, 50


class Sign(NamedTuple):
    attribute: str
    hits: int
    example: str
    is_text: bool = True  # Or else it must be converted first.

    def __str__(self) -> str:
        details = {"name": quoted(self.attribute), "example": quoted(self.example)}
        if self.hits:
            said = _("Some of these, such as %(example)s, are what users have as %(name)s.")
        elif "@" not in self.example:
            said = _("These are phone numbers, such as %(example)s, and no user’s ID is one.")
        else:
            said = _("These are addresses, such as %(example)s, and no user’s ID is one.")
        return " ".join([said % details, *[lookup.not_text(self.attribute)] * (not self.is_text)])


def find(values: pa.Array, users: Integers, *, suppressing: bool) -> Sign | None:
    """The attribute to ask about, if any. `users` has the user whom each is the ID of, or UNKNOWN.

    One missed opt-out is too many, so with `suppressing` a single value is enough.
    """
    new = users == ids.UNKNOWN
    if not (suppressing or 2 * new.sum() > len(new)):
        return None
    plain, signs = mask(pc.match_substring_regex(values, _PLAINLY_CONTACT)), []
    for name, is_text, hit in _hits(values, users, plain & ~new & suppressing):
        telling = suppressing or (hit & plain).any() or contacts.kind_of(name) in HANDLES
        if hit.any() and (telling or 2 * hit.sum() > new.sum()):
            signs.append(Sign(name, int(hit.sum()), values[int(hit.argmax())].as_py(), is_text))
    if signs:
        return max(signs, key=lambda sign: (sign.hits, sign.is_text))
    return _of_strangers(values) if suppressing and new.all() else None


def are_unknown_addresses(values: pa.Array, users: Integers) -> bool:
    addresses = pc.match_substring(values, "@").true_count
    return 2 * addresses > len(values) and bool((users == ids.UNKNOWN).all())


def _hits(values: pa.Array, users: Integers, doubtful: Mask) -> Iterator[tuple[str, bool, Mask]]:
    """For each attribute, its name, whether it is text, and which values are some user's.

    A `doubtful` user may have been made by taking an earlier list's addresses for IDs.
    """
    new = users == ids.UNKNOWN
    for attribute in lookup.text_attributes():
        asked = new | _lacking(attribute.pk, attribute.name, users, doubtful)
        if asked.any():
            yield attribute.name, True, _had(attribute, values, asked)
    if not (doubtful | (new & mask(pc.match_substring_regex(values, _MAYBE_CONTACT)))).any():
        return
    for choice in Attribute.objects.filter(holds=CHOICE.name):
        listed = choice.choices.values_list("name", flat=True)
        if contacts.kind_of(choice.name, listed[:_CHOICES_JUDGED]) in HANDLES:
            theirs = lookup.keys(choice.name, pa.array(listed, pa.string()))
            wanted, owners = lookup.wanted_keys(choice.name, values)
            hit = np.isin(np.arange(len(values)), owners[mask(pc.is_in(wanted, theirs))])
            asked = new | _lacking(choice.pk, choice.name, users, doubtful)
            yield choice.name, False, hit & asked
    for name in Attribute.objects.filter(holds=NUMBER.name).values_list("name", flat=True):
        if vocabulary.is_phone_name(name):
            yield name, False, _had_as_numbers(name, values, new)


def _had_as_numbers(name: str, values: pa.Array, among: Mask) -> Mask:
    """Only a sample, since each value is a query."""
    digits = lookup.keys(name, values)
    rows = np.flatnonzero(among & mask(pc.match_substring_regex(digits, "^[0-9]{7,15}$")))
    rows = rows[:: len(rows) // _NUMBERS_JUDGED + 1]
    queries = [parse(f"{spelled(name)} = {int(each)}") for each in digits.take(rows).to_pylist()]
    had = np.zeros(len(values), np.bool_)
    had[rows] = audiences.count_each(queries).counts if queries else False
    return had


def _had(attribute: lookup.TextAttribute, values: pa.Array, among: Mask) -> Mask:
    """Those of some values that a user has, or nearly has if they are written as contacts are."""
    had = among.copy()
    had[among] = lookup.matches(attribute, values.filter(among)).counts > 0
    kind = contacts.kind_of(attribute.name)
    if kind in _WRITTEN_AS and not had.any():
        written = among & mask(pc.match_substring_regex(values, _WRITTEN_AS[kind]))
        search = near_values.Search(attribute, "same", suppressing=False)
        had[written] = search.matches(values.filter(written)).counts > 0
    return had


def _lacking(attribute: int, name: str, users: Integers, among: Mask) -> Mask:
    """Those of some users who have no value, if it is an address or a phone number."""
    if not among.any() or contacts.kind_of(name) not in HANDLES:
        return np.zeros(len(users), np.bool_)
    with reading():
        having = chunks.bitmap(Source(attribute), Bitmap.of(users[among]).chunks)
    return among & ~having.holds(users)


def _of_strangers(values: pa.Array) -> Sign | None:
    """None of them is known, but users keep such values in an attribute and not as IDs."""
    for kind, (pattern, _like) in _AS_IDS.items():
        such = values.filter(pc.match_substring_regex(values, pattern.pattern))
        if 2 * len(such) > len(values) and (kept := _kept_in(kind)):
            return Sign(kept.name, 0, such[0].as_py(), kept.type.keeps_text)
    return None


def refuse_as_opt_outs(tag: str, given: Sequence[str]) -> None:
    """For a program, which cannot be asked. It reads no user's value, so it gives none away."""
    for kind, (pattern, _like) in _AS_IDS.items():
        example = next(filter(pattern.fullmatch, given), None)
        if example and pasted.suppresses(tag) and (kept := _kept_in(kind)):
            cause = _(
                "%(example)s is no user’s ID, so its owner would not be suppressed. Find their ID"
                " by %(name)s with POST /lookup, or import a list with “match”."
            )
            raise Conflict(cause % {"example": quoted(example), "name": quoted(kept.name)})


def owners(opt_outs: Sequence[str]) -> dict[str, list[str]]:
    """For each "ID" that is an address or a phone number, the IDs of the other users who have it.

    They opt out too. A user whose ID it is may have been made by one stray message. The retired
    are among them, since they may return, so tag them without naming them.
    """
    found = defaultdict[str, list[str]](list)
    for kind, (pattern, _like) in _AS_IDS.items():
        such = list(filter(pattern.fullmatch, opt_outs))
        for attribute in lookup.text_attributes() if such else ():
            if contacts.kind_of(attribute.name) == kind:
                listed = lookup.ids_having(attribute, such, retired=True)
                for value, having in zip(such, listed, strict=True):
                    found[value] += [each for each in having if each != value]
    return found


def also_opting_out(tag: str, given: Sequence[str]) -> list[str]:
    """The IDs to add to a tag beside those that a program has given, unless those are refused."""
    refuse_as_opt_outs(tag, given)
    such = [id for id in given if any(each.fullmatch(id) for each, _like in _AS_IDS.values())]
    return list(chain(*owners(such).values())) if such and pasted.suppresses(tag) else []


def _kept_in(kind: Contact) -> Attribute | None:
    """The attribute that holds such values, a text one first, unless some ID is one."""
    every = Attribute.objects.order_by("pk")
    found = [a for a in every if a.may_be_private and contacts.kind_of(a.name) == kind]
    sql = "SELECT 1 FROM tags_identifier WHERE text LIKE %s LIMIT 1"
    if not found or execute(sql, [_AS_IDS[kind][1]]):
        return None
    return max(found, key=lambda attribute: attribute.type.keeps_text)
