"""Routes for what occurrences add up to: totals, funnels, the RFM grid and a user's timeline."""

from itertools import product
from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from accounts.roles import Actor, Right
from accounts.tokens import ApiRequest, Bearer
from core.database import reading
from tags.api.events import Periods, Range
from tags.attribute_types.number import NUMBER
from tags.catalogue import targets
from tags.events import activity, funnels, rfm, totals, user_timeline
from tags.models import Kind, Property, Target
from tags.query.printer import to_text
from tags.store.ids import clean_id

router = Router(tags=["Events"])


class Users(BaseModel):
    users: int
    query: str = Field(description="It matches exactly those users.")


class Total(Users):
    occurrences: int
    sum: str | None = Field(description="Exact. Null unless one was asked for.")


def _users(figure: activity.Figure) -> dict[str, Any]:
    return {"users": figure.users, "query": to_text(figure.query)}


def _total(total: activity.Total, summed: Property | None) -> dict[str, Any]:
    amount = NUMBER.show(total.sum) if summed else None
    return _users(total) | {"occurrences": total.occurrences, "sum": amount}


class Summed(Range):
    sum: str = Field("", description="A number property to add up.")

    def property_of(self, actor: Actor, event: Target) -> Property | None:
        return activity.property_of(actor, event, self.sum, summed=True)


class TotalsRequest(Periods, Summed):
    split: str = Field("", description="A property to split them by.")


class PeriodTotal(Total):
    period: str


class Series(Total):
    value: str | None = Field(
        description="Null without a split, for all other values and for none."
    )
    filter: str | None = Field(description="What its occurrences pass.")
    periods: list[PeriodTotal]


class Totals(Total):
    series: list[Series]


@router.get("/events/{escaped:event}/totals", auth=Bearer(Right.COUNT), response=Totals)
def event_totals(request: ApiRequest, event: str, asked: Query[TotalsRequest]) -> dict[str, Any]:
    """Occurrences, users and a sum in each day, ISO week or month. Up to 1,000 periods.

    A split has a series for each of the six commonest values, all others, and no value.
    """
    with reading():
        of = asked.activity_of(request.auth, event)
        summed = asked.property_of(request.auth, of.event)
        split = activity.property_of(request.auth, of.event, asked.split)
        found = totals.over_time(of, asked.start, asked.to, asked.by, summed, split)
    series = [
        _total(each.whole, summed)
        | {
            "value": each.value,
            "filter": each.filter and to_text(each.filter),
            "periods": [
                _total(total, summed) | {"period": period.name}
                for period, total in zip(found.periods, each.periods, strict=True)
            ],
        }
        for each in found.series
    ]
    return _total(found.whole, summed) | {"series": series}


class Band(BaseModel):
    least: str | None = Field(description="Null is no end.")
    below: str | None


class Cell(Total):
    recency: Band = Field(description="Days from their latest time to the end of the range.")
    frequency: Band
    spend: Band


class Grid(Total):
    cells: list[Cell]


@router.get("/events/{escaped:event}/rfm", auth=Bearer(Right.COUNT), response=Grid)
def event_rfm(request: ApiRequest, event: str, asked: Query[Summed]) -> dict[str, Any]:
    """Users by the recency, frequency and sum of their occurrences inside the range."""
    with reading():
        of = asked.activity_of(request.auth, event)
        summed = asked.property_of(request.auth, of.event)
        grid = rfm.grid(of, asked.start, asked.to, summed)
    cells = [
        _total(grid.cell(recency, frequency, spend), summed)
        | {"recency": _band(recency), "frequency": _band(frequency)}
        | {"spend": _band(spend, NUMBER.show)}
        for recency, frequency, spend in product(grid.recency, grid.frequency, grid.spend)
    ]
    return _total(grid.cell(), summed) | {"cells": cells}


def _band(band: rfm.Band, show: Any = str) -> dict[str, str | None]:
    return {name: None if end is None else show(end) for name, end in band._asdict().items()}


class FunnelRequest(Range):
    step: list[str] = Field(description="Two to five, such as `purchase[category = shoes]`.")
    within: str = Field(description="Of the first step, such as `24 hours`.")


class Step(Users):
    step: str
    dropped: Users | None = Field(description="Those who reached only the step before.")


class Funnel(BaseModel):
    steps: list[Step]


@router.get("/funnel", auth=Bearer(Right.COUNT), response=Funnel)
def funnel(request: ApiRequest, asked: Query[FunnelRequest]) -> dict[str, Any]:
    """How many users reached each step in order. The range is for the first step."""
    with reading():
        whole = funnels.read(request.auth, asked.step, asked.within, asked.start, asked.to)
        found = funnels.count(whole, asked.audience_of(request.auth))
    steps = [
        _users(reached) | {"step": text, "dropped": dropped and _users(dropped)}
        for text, reached, dropped in found
    ]
    return {"steps": steps}


class TimelineRequest(BaseModel):
    event: str | None = Field(None, description="Leave all others out.")
    limit: int = Field(100, ge=1, le=user_timeline.MOST)
    before: str = Field("", description="The `next` of the page before.")


class Occurrence(BaseModel):
    event: str
    at: str = Field(description="A local time with its offset, or a day where there is no time.")
    id: str | None = Field(description="Its key.")
    properties: dict[str, str]


class Timeline(BaseModel):
    occurrences: list[Occurrence]
    next: str | None


@router.get(
    "/users/{escaped:id}/occurrences", auth=Bearer(Right.USERS), response=Timeline, tags=["Users"]
)
def user_occurrences(request: ApiRequest, id: str, asked: Query[TimelineRequest]) -> Timeline:
    """What one user did, the latest first."""
    only = None if asked.event is None else targets.named(Kind.EVENT, asked.event)
    found = user_timeline.page(clean_id(id), asked.limit, asked.before, only)
    listed = [
        Occurrence(event=event.name, at=when.isoformat(), id=key, properties=dict(properties))
        for event, when, key, properties in found.occurrences
    ]
    return Timeline(occurrences=listed, next=found.next)
