"""The route that finds users by a text attribute."""

from typing import Annotated, Any

from django.http import HttpResponse
from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field, PlainValidator

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from tags.api.shapes import Batch, Body, Name, answer
from tags.users import lookup

router = Router(tags=["Users"])


def _text(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError(_("A value is a string or a whole number."))
    return str(value)


class LookupRequest(Body):
    attribute: Name = Field(examples=["email"])
    values: Annotated[
        list[Annotated[str, PlainValidator(_text, json_schema_input_type=str | int)]], Batch
    ]


class Lookup(BaseModel):
    ids: list[list[str]] = Field(description="For each value, the users who have it.")


@router.post("/lookup", auth=Bearer(Right.USERS), response=Lookup)
def look_up(request: ApiRequest, body: LookupRequest) -> HttpResponse:
    """Find users by a text attribute, such as their address or phone number."""
    ids = lookup.ids_having(lookup.attribute_named(body.attribute), body.values)
    return answer(Lookup.model_construct(ids=ids))
