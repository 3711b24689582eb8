"""How far a source has read: the greatest value of one column, stored as its type and its text."""

import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal

Position = list[str]
SECONDS, NUMBERS = 3600, 1000  # The usual margins.
_TYPES: dict[str, Any] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}
_YEARS = 10 * 365 * 86_400


def advanced(position: Position | None, values: Any) -> Position | None:
    """A time in the future is passed over, or every row until then would be."""
    if isinstance(values, pa.Array):
        greatest = pc.max(values).as_py() if not pa.types.is_nested(values.type) else []
        values = values.to_pylist() if _is_ahead(greatest) else [greatest]
    found = [value for value in values if value is not None and value == value]
    if position:
        found.append(_value(position))
    try:
        if found and _is_ahead(max(found)):
            found = [value for value in found if not _is_ahead(value)]
        kind = type(greatest := max(found)).__name__ if found else ""
    except TypeError:
        kind = "mixed"
    if kind and kind not in _TYPES:
        raise Refusal(_("A cursor needs a column of only times, only numbers or only text."))
    return [kind, str(greatest)] if kind else None


def least(position: Position | None, margin: int | None) -> Any:
    """From where to read. A row may commit long after it got its value."""
    if not position:
        return None
    value, back = (
        _value(position),
        timedelta(seconds=min(SECONDS if margin is None else margin, _YEARS)),
    )
    if isinstance(value, str):
        # A bare day sorts before any time of that day, however that is spelled.
        moment = _in_text(value)
        return str((moment.replace(tzinfo=None) - back).date()) if moment else value
    if isinstance(value, datetime):
        return value - back
    if isinstance(value, date):
        return (datetime.combine(value, datetime.min.time()) - back).date()
    if margin is None:
        units = (
            n for n in (1, 10**3, 10**6, 10**9) if abs(float(value) / n - time.time()) < _YEARS
        )
        margin = next((SECONDS * per_second for per_second in units), NUMBERS)
    return value - margin


def _value(position: Position) -> Any:
    return _TYPES[position[0]](position[1])


def _in_text(text: str) -> datetime | None:
    with suppress(ValueError):
        if text[4:5] == text[7:8] == "-" and (moment := datetime.fromisoformat(text)).year > 1000:
            return moment
    return None


def _is_ahead(value: Any) -> bool:
    """No clock is more than 14 hours ahead of UTC."""
    value, now = _in_text(value) if isinstance(value, str) else value, datetime.now(UTC)
    if isinstance(value, datetime):
        return value > (now if value.tzinfo else now.replace(tzinfo=None) + timedelta(hours=14))
    return isinstance(value, date) and value > (now + timedelta(hours=14)).date()
