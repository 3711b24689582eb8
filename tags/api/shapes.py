"""Types that several routes share."""

import json
from collections.abc import Callable, Sized
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any

from django.http import HttpResponse
from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator

from core.errors import Refusal, TooLarge
from tags.events.recording import clean_key
from tags.store.ids import clean_id
from tags.store.names import clean_name

MAX_BATCH = 1_000_000


class Body(BaseModel):
    # A misspelt field must not pass for a request that succeeded and did nothing.
    model_config = ConfigDict(extra="forbid")


def answer(model: BaseModel) -> HttpResponse:
    """For a route in a hurry: django-ninja would validate the model again, and copy it twice."""
    content = json.dumps(model.model_dump(mode="json", exclude_none=True))
    return HttpResponse(content, content_type="application/json; charset=utf-8", charset="utf-8")


def _checked(clean: Callable[[Any], str], value: Any) -> str:
    try:
        return clean(value)
    except Refusal as refusal:
        raise ValueError(refusal) from None


def _id(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError(_("An ID is a string or a whole number."))
    return _checked(clean_id, value)


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(_("This must be a string."))
    return _checked(clean_name, value)


def _value(value: Any) -> str | int | Decimal | None:
    """Its attribute's type will check it further."""
    if value is None or type(value) in (str, int, Decimal):
        return value
    raise ValueError(_("A value is a string, a number or null. For yes or no, use a tag."))


def _time(value: Any) -> datetime:
    with suppress(TypeError, ValueError):
        if 1 < (time := datetime.fromisoformat(value)).year < 9999:  # Room for any offset.
            return time
    raise ValueError(_("Write a time as in 2024-03-01T12:00:00Z."))


def _day(value: Any) -> date:
    with suppress(TypeError, ValueError):
        return date.fromisoformat(value)
    raise ValueError(_("Write a day as in 2024-03-01."))


def _time_or_day(value: Any) -> datetime | date:
    with suppress(TypeError, ValueError):
        return date.fromisoformat(value)
    return _time(value)


def _key(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError(_("A key is a string or a whole number."))
    return _checked(clean_key, value)


def _batch(items: Any) -> Any:
    if isinstance(items, Sized) and len(items) > MAX_BATCH:
        raise TooLarge(_("A batch may have %s entries. Send it in parts.") % f"{MAX_BATCH:,}")
    return items


Id = Annotated[str, PlainValidator(_id, json_schema_input_type=str | int)]
Name = Annotated[str, PlainValidator(_name, json_schema_input_type=str)]
Value = Annotated[Any, PlainValidator(_value, json_schema_input_type=str | float | None)]
Time = Annotated[datetime, PlainValidator(_time, json_schema_input_type=datetime)]
TimeOrDay = Annotated[
    datetime | date, PlainValidator(_time_or_day, json_schema_input_type=datetime)
]
Key = Annotated[str, PlainValidator(_key, json_schema_input_type=str | int)]
Day = Annotated[date, PlainValidator(_day, json_schema_input_type=date)]
Batch = BeforeValidator(_batch)
Ids = Annotated[list[Id], Batch]
