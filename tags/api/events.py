"""Routes for events."""

from datetime import date
from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field

from config.accounts.roles import Right
from config.accounts.tokens import ApiRequest, Bearer
from config.errors import Refusal
from tags import activity, events, targets
from tags.api.idempotency import once
from tags.api.shapes import Batch, Body, Day, Id, Time
from tags.models import Kind
from tags.store import days
from tags.store.ids import clean_id
from tags.store.unknown_values import parse_checked
from tags.timeline import Unit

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


class Periods(BaseModel):
    start: Day = Field(alias="from")
    to: Day
    by: Unit = Unit.DAY
    query: str | None = Field(None, description="Count only the users who match this now.")

    def activity_of(self, event: str) -> activity.Activity:
        audience = None if self.query is None else parse_checked(self.query)
        return activity.Activity(targets.named(Kind.EVENT, event), audience)


class PeriodUsers(BaseModel):
    period: str
    users: int


class Active(BaseModel):
    periods: list[PeriodUsers]


@router.get("/events/{escaped:event}/active", auth=Bearer(Right.COUNT), response=Active)
def active(request: ApiRequest, event: str, asked: Query[Periods]) -> Active:
    """Distinct users in each day, ISO week or month, clipped to the range. Up to 1,000 periods."""
    found = asked.activity_of(event).active(asked.start, asked.to, asked.by)
    return Active(periods=[PeriodUsers(period=p.name, users=f.users) for p, f in found.items()])


class Cohorts(Periods):
    later: int = Field(
        activity.LATER, ge=1, le=activity.MAX_LATER, description="How many periods to follow."
    )


class Return(PeriodUsers):
    finished: bool


class Cohort(Return):
    later: list[Return]


class Retention(BaseModel):
    cohorts: list[Cohort]


@router.get("/events/{escaped:event}/retention", auth=Bearer(Right.COUNT), response=Retention)
def retention(request: ApiRequest, event: str, asked: Query[Cohorts]) -> Retention:
    """Users by the period of their first time, and how many came back in each later one.

    Up to 100 cohorts. Later periods stop at the event's latest day.
    """
    found = asked.activity_of(event).retention(asked.start, asked.to, asked.by, asked.later)
    return Retention(cohorts=list(map(_cohort, found)))


def _cohort(cohort: activity.Cohort) -> Cohort:
    later = [
        Return(period=period.name, users=figure.users, finished=finished)
        for period, figure, finished in cohort.later
    ]
    return Cohort(
        period=cohort.period.name, users=cohort.size.users, finished=cohort.finished, later=later
    )
