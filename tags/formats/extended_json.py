"""MongoDB's Extended JSON, in which mongoexport wraps what JSON has no type for."""

import re
from typing import Any

import numpy as np

from tags.formats import json_stream

_STRINGS = ("$oid", "$uuid", "$date")
_NUMBERS = ("$numberInt", "$numberLong", "$numberDouble", "$numberDecimal")
_MILLISECONDS = re.compile(rb"-?[0-9]{1,18}")


def unwrapped(value: Any) -> Any:
    """`{"$numberLong": "5"}` as the parser gives `5`. Any other value stays as it is."""
    if type(value) is not dict or len(value) != 1:
        return value
    [(key, inner)] = value.items()
    if type(inner) is str and key in _STRINGS:
        return inner
    if type(inner) is str and key in _NUMBERS:
        return json_stream.number(inner)
    if key == "$date" and type(count := unwrapped(inner)) is bytes:
        return f"{np.datetime64(int(count), 'ms')}Z" if _MILLISECONDS.fullmatch(count) else count
    return value
