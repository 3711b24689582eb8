"""The types of attribute. A new one is an `AttributeType` subclass in a module here, listed below.

Models import this package, so it reads no database and loads no pyarrow until an export.
"""

from typing import Any

from tags.attribute_types.base import AttributeType, Values
from tags.attribute_types.choice import CHOICE
from tags.attribute_types.date import DATE
from tags.attribute_types.number import NUMBER
from tags.attribute_types.text import TEXT

__all__ = ["CHOICE", "DATE", "NUMBER", "TEXT", "TYPES", "AttributeType", "Values"]

# By `Target.holds`. Where a value would suit several types, the last is suggested.
TYPES: dict[str, AttributeType[Any]] = {each.name: each for each in (CHOICE, TEXT, NUMBER, DATE)}
