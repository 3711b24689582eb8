"""Types that several routes share."""

from collections.abc import Callable, Sized
from typing import Annotated, Any

from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator

from config.errors import Refusal, TooLarge
from tags.store.ids import clean_id
from tags.store.names import clean_name

MAX_BATCH = 1_000_000


class Body(BaseModel):
    # A misspelt field must not pass for a request that succeeded and did nothing.
    model_config = ConfigDict(extra="forbid")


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


def _batch(items: Any) -> Any:
    if isinstance(items, Sized) and len(items) > MAX_BATCH:
        raise TooLarge(_("A batch may have %s entries. Send it in parts.") % f"{MAX_BATCH:,}")
    return items


Id = Annotated[str, PlainValidator(_id, json_schema_input_type=str | int)]
Name = Annotated[str, PlainValidator(_name, json_schema_input_type=str)]
Batch = BeforeValidator(_batch)
Ids = Annotated[list[Id], Batch]
