"""Routes that list what there is, by name."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.database import reading
from tags.api.shapes import Name
from tags.catalogue import search
from tags.models import Attribute, Event, Segment, Tag
from tags.query.names import name_key
from tags.segments import wording

router = Router(tags=["Tags and segments"])
_STAFF = Bearer(Right.COUNT)
MOST = 1000


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=MOST)
    cursor: Name | None = Field(None, description="The previous page's `next`.")


class Item(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    description: str


class Listed(BaseModel):
    next: str | None


def _page(
    things: QuerySet[Any], asked: Paging, shown: Callable[[list[Any]], list[Any]]
) -> dict[str, Any]:
    if asked.cursor is not None:
        things = things.filter(key__gt=name_key(asked.cursor))
    with reading():
        found = list(things.order_by("key")[: asked.limit + 1])
        more = len(found) > asked.limit
        return {"items": shown(found[: asked.limit]), "next": found[-2].name if more else None}


class TagItem(Item):
    count: int = Field(validation_alias="size")
    group: str
    suppress: bool


class Tags(Listed):
    items: list[TagItem]


class AttributeItem(Item):
    count: int = Field(validation_alias="size", description="The users who have a value.")
    kind: str = Field(validation_alias="holds")
    private: bool = Field(validation_alias="is_private")


class Attributes(Listed):
    items: list[AttributeItem]


class EventItem(Item):
    count: int = Field(validation_alias="size", description="The users who have ever done it.")
    arrived_at: datetime | None


class Events(Listed):
    items: list[EventItem]


class SegmentItem(Item):
    query: str
    revision: int
    owner: str
    locked: bool
    archived: bool


class Segments(Listed):
    items: list[SegmentItem]


@router.get("/tags", auth=_STAFF, response=Tags)
def list_tags(request: ApiRequest, asked: Query[Paging]) -> Any:
    """Every tag, with its number of users."""
    return _page(Tag.objects.all(), asked, search.recounted)


@router.get("/attributes", auth=_STAFF, response=Attributes)
def list_attributes(request: ApiRequest, asked: Query[Paging]) -> Any:
    """Every attribute, with its kind."""
    return _page(Attribute.objects.all(), asked, search.recounted)


@router.get("/events", auth=_STAFF, response=Events)
def list_events(request: ApiRequest, asked: Query[Paging]) -> Any:
    """Every event, with when it was last written."""
    return _page(Event.listed(), asked, search.recounted)


class SegmentPaging(Paging):
    archived: bool | None = Field(None, description="Only those that are, or only the others.")


@router.get("/segments", auth=_STAFF, response=Segments)
def list_segments(request: ApiRequest, asked: Query[SegmentPaging]) -> Any:
    """Every segment, without its count."""

    def shown(segments: list[Segment]) -> list[dict[str, Any]]:
        trusted = request.auth.can(Right.PRIVATE)
        return [vars(each) | {"query": wording.query_of(each, trusted)} for each in segments]

    every = Segment.objects.all()
    return _page(
        every if asked.archived is None else every.filter(archived=asked.archived), asked, shown
    )
