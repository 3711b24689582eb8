"""Routes for events."""

from datetime import date
from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field

from config.accounts.roles import Right
from config.accounts.tokens import ApiRequest, Bearer
from config.errors import Refusal
from tags import events, targets
from tags.api.idempotency import once
from tags.api.shapes import Batch, Body, Day, Id, Time
from tags.models import Kind
from tags.store import days
from tags.store.ids import clean_id

router = Router(tags=["Events"])


class Sighting(Body):
    user: Id
    at: Time | None = Field(None, description="Local without an offset. Now if left out.")


class Sightings(Body):
    events: Annotated[list[Sighting], Batch]


class EventsRecorded(BaseModel):
    first: list[bool]
    change: int | None


@router.post("/events/{escaped:event}", auth=Bearer(Right.FEED), response=EventsRecorded)
@once
def post_events(request: ApiRequest, event: str, body: Sightings) -> EventsRecorded:
    """Record that users did something. `first` says whether it was their first time that day."""
    sightings = [events.Sighting(each.user, each.at) for each in body.events]
    return EventsRecorded(**events.record(request.auth, event, sightings)._asdict())


class UserDays(BaseModel):
    days: int
    first: date | None
    latest: date | None
    longest_streak: int
    current_streak: int


@router.get(
    "/events/{escaped:event}/users/{escaped:id}", auth=Bearer(Right.CHECK), response=UserDays
)
def user_days(
    request: ApiRequest,
    event: str,
    id: str,
    start: Annotated[Day | None, Query(None, alias="from")],
    to: Day | None = None,
) -> UserDays:
    """One user's days. All but `current_streak` are counted inside the range."""
    if start and to and start > to:
        raise Refusal(_("“from” is after “to”. Swap them."))
    every = events.attendance(targets.named(Kind.EVENT, event), clean_id(id))
    inside = every.between(start, to)
    return UserDays(
        days=len(inside.days),
        first=inside.first,
        latest=inside.latest,
        longest_streak=inside.longest_streak,
        current_streak=every.current_streak(days.today()),
    )
