"""Routes for events."""

from datetime import date
from typing import Annotated, Any

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field, StrictBool, StrictInt

from accounts.roles import Actor, Right
from accounts.tokens import ApiRequest, Bearer
from core.errors import Refusal
from tags.api.idempotency import WriteRequest, merged, once
from tags.api.properties import PropertyShown, shown
from tags.api.shapes import Batch, Body, Day, Id, Key, TimeOrDay
from tags.catalogue import targets
from tags.events import activity, expiry, occurrences, property_admin, recording
from tags.events.timeline import Unit
from tags.models import Kind
from tags.query import tree
from tags.segments.asked import parse_checked
from tags.store import days
from tags.store.ids import clean_id

router = Router(tags=["Events"])


class Sighting(Body):
    user: Id
    at: TimeOrDay | None = Field(None, description="Local without an offset. Now if left out.")
    id: Key | None = Field(None, description="Its key. Sending one again replaces the occurrence.")
    properties: dict[str, Any] | None = Field(None, description="Each a number or a text.")


class Sightings(Body):
    events: Annotated[list[Sighting], Batch]


class EventsRecorded(BaseModel):
    first: list[bool]
    change: int | None


def _record_each(batches: list[recording.Batch]) -> list[EventsRecorded]:
    return [EventsRecorded(**each._asdict()) for each in recording.record_each(batches)]


@router.post("/events/{escaped:event}", auth=Bearer(Right.FEED), response=EventsRecorded)
@merged(_record_each)
def post_events(request: WriteRequest, event: str, body: Sightings) -> recording.Batch:
    """Record that users did something. `first` says whether it was their first time that day."""
    sent = [recording.Occurrence(e.user, e.at, e.id, e.properties or {}) for e in body.events]
    return recording.Batch(request.auth, event, sent, request.began)


class EventShown(BaseModel):
    name: str
    properties: list[PropertyShown]
    keep_days: int | None = Field(description="For how long it keeps occurrences, if not for ever.")
    expired_until: date | None = Field(description="The last day whose occurrences have expired.")


@router.get("/events/{escaped:event}", auth=Bearer(Right.COUNT), response=EventShown)
def get_event(request: ApiRequest, event: str) -> EventShown:
    """An event's properties, and its expiry."""
    found = targets.named(Kind.EVENT, event)
    return EventShown(
        name=found.name,
        properties=[PropertyShown(**shown(each)) for each in property_admin.of_event(found)],
        keep_days=found.detail_days,
        expired_until=found.expired_until,
    )


class Expiry(Body):
    keep_days: StrictInt | None = Field(description="Today included. Null is for ever.")
    dry_run: StrictBool = Field(False, description="Only say what would expire.")


class ExpiryChosen(BaseModel):
    expiring: int = Field(description="The occurrences that are older than that now.")
    segments: list[str] = Field(description="Those that stand in the way.")
    change: int | None = None


@router.patch("/events/{escaped:event}", auth=Bearer(Right.ADMIN), response=ExpiryChosen)
@once
def patch_event(request: ApiRequest, event: str, body: Expiry) -> ExpiryChosen:
    """Have the worker expire old occurrences, for good. Who did it on which day stays."""
    found = targets.named(Kind.EVENT, event)
    due = None if body.keep_days is None else expiry.preview(found, body.keep_days)
    return ExpiryChosen(
        expiring=due.occurrences if due else 0,
        segments=[segment.name for segment in due.segments] if due else [],
        change=None if body.dry_run else expiry.choose(request.auth, found, body.keep_days),
    )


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
    every = occurrences.attendance(targets.named(Kind.EVENT, event), clean_id(id))
    inside = [day for day in every if (start or date.min) <= day <= (to or date.max)]
    return UserDays(
        days=len(inside),
        first=min(inside, default=None),
        latest=max(inside, default=None),
        longest_streak=occurrences.longest_streak(inside),
        current_streak=occurrences.current_streak(every, days.today()),
    )


class Range(BaseModel):
    start: Day = Field(alias="from")
    to: Day
    query: str | None = Field(None, description="Count only the users who match this now.")

    def audience_of(self, actor: Actor) -> tree.Query | None:
        return None if self.query is None else parse_checked(actor, self.query)

    def activity_of(self, actor: Actor, event: str) -> activity.Activity:
        audience = self.audience_of(actor)
        return activity.Activity(targets.named(Kind.EVENT, event), audience)


class Periods(Range):
    by: Unit = Unit.DAY


class PeriodUsers(BaseModel):
    period: str
    users: int


class Active(BaseModel):
    periods: list[PeriodUsers]


@router.get("/events/{escaped:event}/active", auth=Bearer(Right.COUNT), response=Active)
def active(request: ApiRequest, event: str, asked: Query[Periods]) -> Active:
    """Distinct users in each day, ISO week or month, clipped to the range. Up to 1,000 periods."""
    found = asked.activity_of(request.auth, event).active(asked.start, asked.to, asked.by)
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
    found = asked.activity_of(request.auth, event).retention(
        asked.start, asked.to, asked.by, asked.later
    )
    return Retention.model_validate({"cohorts": list(map(_cohort, found))})


def _cohort(cohort: activity.Cohort) -> dict[str, Any]:
    said = {"period": cohort.period.name, "users": cohort.figure.users, "finished": cohort.finished}
    return said | {"later": list(map(_cohort, cohort.later))}
