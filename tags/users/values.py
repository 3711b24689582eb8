"""Attribute values as a program or a user's page gives them, and the type of a new attribute."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.attribute_types import (
    CHOICE,
    NUMBER,
    TEXT,
    TYPES,
    AttributeType,
    Values,
    contacts,
    vocabulary,
)
from tags.attribute_types.choice import MOST_GUESSED, MOST_VALUES
from tags.attribute_types.number import MAX_DIGITS
from tags.bitmaps.bitmap import Bitmap
from tags.models import Kind
from tags.query.names import name_key
from tags.store import names
from tags.store.drafts import Draft

Value = str | int | Decimal | None


def give(
    draft: Draft, name: str, holds: str, given: Mapping[str, Value], positions: Mapping[str, int]
) -> None:
    """`given` is by ID. Without `holds` the attribute is new, and its values say of which type."""
    filled = {user: value for user, value in given.items() if value is not None}
    if not holds and not filled:
        return  # Clearing does not create an attribute: nothing would say what kind it is.
    new = TYPES[holds] if holds else guess(name, filled.values())
    if new.keeps_text:  # Many programs send an empty string for a missing phone number.
        filled = {user: value for user, value in filled.items() if name_key(str(value))}
        if not holds and not filled:
            return
    draft.choose(name, {}, Bitmap.of([positions[user] for user in given if user not in filled]))
    if new is CHOICE and _more_than(MOST_VALUES, filled.values()):
        new = TEXT  # It will be, so each keeps their own spelling.
    distinct: dict[Any, int] = {}
    codes = np.empty(len(filled), np.int64)
    for row, (user, value) in enumerate(filled.items()):
        try:
            codes[row] = distinct.setdefault(_read(new, value), len(distinct))
        except Refusal as refusal:
            place = {"name": quoted(name), "id": quoted(user), "why": refusal}
            raise Refusal(_("%(name)s of user %(id)s: %(why)s") % place) from None
    at = np.array([positions[user] for user in filled], np.int64)
    new.write(draft, name, Values(at, codes, list(distinct)))
    if new is TEXT and not holds and vocabulary.is_code_name(name):  # Postal codes are public.
        draft.assignment(Kind.ATTRIBUTE, name).grown = True


def likely_type(name: str, text: str) -> str:
    """What a user's page suggests for a new attribute with this value."""
    suited = next(each for each in reversed(TYPES.values()) if each.suits(text))
    guessed = suited is CHOICE or vocabulary.is_code_name(name)
    return (guess(name, [text]) if guessed else suited).name


def guess(name: str, values: Collection[Value]) -> AttributeType[Any]:
    """As for a file's column, except that a string is never a number or a date."""
    if not any(isinstance(value, str) for value in values) and not vocabulary.is_code_name(name):
        return NUMBER
    texts = list(dict.fromkeys(str(value).strip() for value in values))
    if contacts.is_contact_field(name, texts) or _more_than(MOST_GUESSED, texts):
        return TEXT
    too_much = (len(text) > names.MAX_LENGTH or "\n" in text for text in texts)
    return TEXT if any(too_much) else CHOICE


def fits(attribute_type: AttributeType[Any], value: Value) -> bool:
    try:
        _read(attribute_type, value)
    except Refusal:
        return False
    return True


def _more_than(limit: int, values: Collection[Value]) -> bool:
    """Whether there are more different choices among them."""
    return len(values) > limit and len({name_key(str(value)) for value in values} - {""}) > limit


def _read(attribute_type: AttributeType[Any], value: Value) -> Any:
    if not attribute_type.keeps_text:
        text = names.clean_name(value) if isinstance(value, str) else str(value)
    elif isinstance(value, Decimal) and 0 <= value.adjusted() < MAX_DIGITS and not value % 1:
        text = str(int(value))  # A phone number that has been through a float.
    else:
        text = str(value)
    return attribute_type.read(text)
