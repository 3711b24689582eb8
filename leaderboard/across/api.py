"""Routes for the boards across rooms."""

from datetime import date
from typing import Annotated

from ninja import Query, Router
from pydantic import BaseModel, Field, StrictBool, StrictInt, StrictStr

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from leaderboard import hosts, masking, times
from leaderboard.across import actions, boards
from leaderboard.across.boards import PeriodBoard
from leaderboard.across.scopes import Period, Ranks, Scope, clean_day
from leaderboard.api import MAX_PAGE, MAX_RANK, RoomTagged, filter_of
from leaderboard.boards import Ranked
from tags.api.idempotency import once
from tags.api.shapes import Body, Name
from tags.segments import audiences
from tags.store.ids import stored_id
from tags.users import records

router = Router(tags=["Boards"])


class When(BaseModel):
    period: Period = Period.ALL
    on: str = Field("", description="A day in the period, such as `2024-03-01`. Otherwise today.")

    def scope(self, ranks: Ranks, host: str | int | None = None) -> Scope:
        return Scope.of(ranks, self.period, clean_day(self.on), hosts.clean(host))


class Paging(When):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0, le=MAX_RANK)


class Fans(Paging):
    host: str | None = Field(None, description="Only the gifts in this host's rooms.")


class GiversRequest(Fans):
    query: str | None = Field(None, description="Rank only those who match it. Not for viewers.")


class PeriodSummary(BaseModel):
    first_day: date | None
    last_day: date | None
    finalised: bool


class Totals(PeriodSummary):
    size: int = Field(description="Of the whole board, whatever the query.")
    total: int


class GiverEntry(BaseModel):
    rank: int
    user: str = Field(description="Masked for a viewer's token, like `13•••00`.")
    name: str | None
    contribution: int
    first_gift_at: str


class GiversBoard(Totals):
    entries: list[GiverEntry]


class HostEntry(BaseModel):
    rank: int
    host: str
    contribution: int


class HostsBoard(Totals):
    entries: list[HostEntry]


def _totals(board: PeriodBoard) -> Totals:
    return Totals(
        first_day=board.scope.first_day,
        last_day=board.scope.last_day,
        finalised=bool(board.finalisation),
        size=board.listing.size,
        total=board.total,
    )


def _givers(ranked: list[Ranked]) -> list[GiverEntry]:
    """The rank of someone who was erased after the period was finalised stays empty."""
    return [
        GiverEntry(
            rank=rank,
            user=entry.user_id,
            name=entry.name or None,
            contribution=entry.contribution,
            first_gift_at=times.iso(entry.entered_at),
        )
        for rank, entry in ranked
        if entry.user_id
    ]


@router.get("/boards/givers", auth=Bearer(Right.BOARDS), response=GiversBoard)
def get_givers(request: ApiRequest, asked: Query[GiversRequest]) -> GiversBoard:
    """By contribution, then the first gift's time, then ID."""
    scope, query = asked.scope(Ranks.GIVERS, asked.host), filter_of(request, asked.query)
    with boards.opened(scope, query, masked=masking.is_masked_for(request.auth)) as board:
        ranked = board.page(asked.offset, asked.limit)
    return GiversBoard(**dict(_totals(board)), entries=_givers(ranked))


@router.get("/boards/hosts", auth=Bearer(Right.BOARDS), response=HostsBoard)
def get_hosts(request: ApiRequest, asked: Query[Paging]) -> HostsBoard:
    """By what was given in their rooms, then the first gift's time, then name."""
    with boards.opened(asked.scope(Ranks.HOSTS)) as board:
        ranked = board.page(asked.offset, asked.limit)
    entries = [HostEntry(rank=n, host=e.user_id, contribution=e.contribution) for n, e in ranked]
    return HostsBoard(**dict(_totals(board)), entries=entries)


class GiverPlace(BaseModel):
    rank: int | None = None
    contribution: int = 0
    around: list[GiverEntry] = []


@router.get("/boards/givers/users/{escaped:id}", auth=Bearer(Right.BOARDS), response=GiverPlace)
def get_giver(request: ApiRequest, id: str, asked: Query[Fans]) -> GiverPlace:
    """One giver's rank, with the two entries either side."""
    user_id, masked = stored_id(id), masking.is_masked_for(request.auth)
    with boards.opened(asked.scope(Ranks.GIVERS, asked.host), masked=masked) as board:
        place = board.place(user_id)
    if place is None:
        if not masked and not audiences.exists(user_id):  # A viewer may not ask who is a user.
            raise records.unknown(user_id)
        return GiverPlace()
    given = place.entry.contribution
    return GiverPlace(rank=place.rank, contribution=given, around=_givers(place.around))


class LateEntry(BaseModel):
    user: str | None = Field(None, description="Null for a host, or for an erased user.")
    host: str | None = None
    finalised: int
    change: int


class LateList(BaseModel):
    size: int
    entries: list[LateEntry]


@router.get("/boards/{ranks}/late", auth=Bearer(Right.BOARDS), response=LateList)
def get_late(request: ApiRequest, ranks: Ranks, asked: Query[Fans]) -> LateList:
    """What has reached a finalised period since, the largest change first."""
    scope = asked.scope(ranks, asked.host if ranks is Ranks.GIVERS else None)
    with boards.opened(scope, masked=masking.is_masked_for(request.auth)) as board:
        size, late = board.late(asked.limit, asked.offset)
    field = "user" if ranks is Ranks.GIVERS else "host"
    entries = [
        LateEntry(finalised=had, change=entry.contribution, **{field: entry.user_id or None})
        for entry, had in late
    ]
    return LateList(size=size, entries=entries)


class PeriodEdit(Body):
    finalised: StrictBool


@router.patch("/boards/periods/{period}/{on}", auth=Bearer(Right.EDIT), response=PeriodSummary)
@once
def edit_period(request: ApiRequest, period: Period, on: str, body: PeriodEdit) -> PeriodSummary:
    """Finalise or reopen every board of the day, week or month that has the day `on`."""
    scope = Scope.of(Ranks.GIVERS, period, clean_day(on))
    actions.set_finalised(request.auth, scope, body.finalised)
    first, last = scope.first_day, scope.last_day
    return PeriodSummary(first_day=first, last_day=last, finalised=body.finalised)


class GiversTagRequest(When, Body):
    tag: Name
    top: Annotated[StrictInt, Field(ge=1, le=MAX_RANK)] | None = None
    host: StrictStr | StrictInt | None = None
    query: str | None = None


@router.post("/boards/givers/tag", auth=Bearer(Right.EDIT), response=RoomTagged)
@once
def tag_givers(request: ApiRequest, body: GiversTagRequest) -> RoomTagged:
    """Add the first `top` givers of a board, or all of them, to a tag."""
    scope, query = body.scope(Ranks.GIVERS, body.host), filter_of(request, body.query)
    outcome = actions.save_as_tag(request.auth, scope, body.tag, body.top, query)
    return RoomTagged(added=outcome.effects[0].added, change=outcome.change)
