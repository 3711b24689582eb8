"""Routes for rooms: their events, their boards, and what operators do to them."""

from contextlib import nullcontext
from typing import Annotated, Any

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field, StrictBool, StrictInt, StrictStr

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.errors import Refusal
from leaderboard import actions, boards, feed, hosts, masking, rooms, times
from leaderboard.boards import Ranked
from leaderboard.ranking.base import View
from tags.api.idempotency import WriteRequest, merged, once
from tags.api.shapes import Body, Name
from tags.query import tree
from tags.segments import audiences
from tags.segments.asked import parse_checked
from tags.store.ids import stored_id
from tags.store.lock import writing
from tags.users import records

router = Router(tags=["Rooms"])
MAX_PAGE = 10_000
MAX_RANK = 10**12


class EventsRequest(Body):
    host: StrictStr | StrictInt | None = Field(
        None, description="Ignored if it is one that the room has had and lost."
    )
    # Not typed further, because one malformed event must not cost the others.
    events: list[Any] = Field(
        description=(
            "Each is `{type: enter|leave, user, at, name?}`,"
            " `{type: gift, id, user, amount, at?, name?}` or `{type: refund, gift}`."
        ),
        examples=[
            [
                {"type": "enter", "user": "42", "at": "2024-03-01T12:00:00Z", "name": "Ada"},
                {"type": "gift", "id": "order-1", "user": "42", "amount": 100},
            ]
        ],
    )


class Rejection(BaseModel):
    index: int
    error: str


class EventsReceipt(BaseModel):
    accepted: int
    duplicates: int
    rejected: list[Rejection]


def _receive_each(sent: list[feed.Batch]) -> list[EventsReceipt]:
    return [
        EventsReceipt(
            accepted=receipt.accepted,
            duplicates=receipt.duplicates,
            rejected=[Rejection(index=i, error=why) for i, why in sorted(receipt.rejected.items())],
        )
        for receipt in feed.receive_each(sent)
    ]


@router.post("/rooms/{escaped:room}/events", auth=Bearer(Right.FEED), response=EventsReceipt)
@merged(_receive_each)
def post_room_events(request: WriteRequest, room: str, body: EventsRequest) -> feed.Batch:
    """Events may come late, twice and in any order. Each is judged alone."""
    return feed.Batch(room, body.events, request.began, hosts.clean(body.host), request.auth)


class BoardEntry(BaseModel):
    rank: int
    user: str = Field(description="Masked for a viewer's token, like `13•••00`.")
    name: str | None
    contribution: int
    entered_at: str


def _entries(ranked: list[Ranked]) -> list[BoardEntry]:
    return [
        BoardEntry(
            rank=rank,
            user=entry.user_id,
            name=entry.name or None,
            contribution=entry.contribution,
            entered_at=times.iso(entry.entered_at),
        )
        for rank, entry in ranked
    ]


def filter_of(request: ApiRequest, text: str | None) -> tree.Query | None:
    if text is None:
        return None
    masking.require_filtering(request.auth)
    return parse_checked(request.auth, text)


class BoardRequest(BaseModel):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0, le=MAX_RANK)
    view: View = View.ONLINE
    query: str | None = Field(None, description="Rank only those who match it. Not for viewers.")


class RoomBoard(BaseModel):
    online: int
    entries: list[BoardEntry]


@router.get("/rooms/{escaped:room}/board", auth=Bearer(Right.BOARDS), response=RoomBoard)
def get_board(request: ApiRequest, room: str, asked: Query[BoardRequest]) -> RoomBoard:
    """By contribution, then entry time, then ID. `online` counts the whole room."""
    masked = masking.is_masked_for(request.auth)
    query = filter_of(request, asked.query)
    with boards.opened(rooms.named(room), asked.view, query, masked=masked) as board:
        ranked = board.page(asked.offset, asked.limit)
    return RoomBoard(online=board.room.online, entries=_entries(ranked))


class RoomViewer(BaseModel):
    rank: int | None = None
    contribution: int = 0
    online: bool = False
    around: list[BoardEntry] = []


@router.get(
    "/rooms/{escaped:room}/users/{escaped:id}", auth=Bearer(Right.BOARDS), response=RoomViewer
)
def get_viewer(request: ApiRequest, room: str, id: str, view: View = View.ONLINE) -> RoomViewer:
    """One viewer's rank, with the two entries either side."""
    user_id, masked = stored_id(id), masking.is_masked_for(request.auth)
    with boards.opened(rooms.named(room), view, masked=masked) as board:
        place = board.place(user_id)
    if place is None:
        if not masked and not audiences.exists(user_id):  # A viewer may not ask who is a user.
            raise records.unknown(user_id)
        return RoomViewer()
    return RoomViewer(
        rank=place.rank,
        contribution=place.entry.contribution,
        online=place.entry.online,
        around=_entries(place.around),
    )


class RoomTagRequest(Body):
    tag: Name
    top: Annotated[StrictInt, Field(ge=1, le=MAX_RANK)] | None = None
    view: View = View.ONLINE
    query: str | None = None


class RoomTagged(BaseModel):
    added: int
    change: int | None


@router.post("/rooms/{escaped:room}/tag", auth=Bearer(Right.EDIT), response=RoomTagged)
@once
def tag_viewers(request: ApiRequest, room: str, body: RoomTagRequest) -> RoomTagged:
    """Add the first `top` viewers of the board, or all of them, to a tag."""
    query = filter_of(request, body.query)
    outcome = actions.save_as_tag(
        request.auth, rooms.named(room), body.tag, body.view, body.top, query
    )
    return RoomTagged(added=outcome.effects[0].added, change=outcome.change)


class RoomSummary(BaseModel):
    room: str
    host: str | None
    online: int
    viewers: int
    contribution: int
    timeout: int
    finalised: bool


@router.get("/rooms/{escaped:room}", auth=Bearer(Right.BOARDS), response=RoomSummary)
def get_room(request: ApiRequest, room: str) -> RoomSummary:
    """A room's totals and settings."""
    found = rooms.settled(rooms.named(room))
    return RoomSummary(
        room=found.key,
        host=found.host or None,
        online=found.online,
        viewers=found.viewers,
        contribution=found.total,
        timeout=found.timeout,
        finalised=bool(found.finalised_at),
    )


class RoomEdit(Body):
    timeout: StrictInt | None = Field(None, description="In seconds. 0 turns it off.")
    finalised: StrictBool | None = None
    host: StrictStr | StrictInt | None = Field(None, description="Null removes it.")


@router.patch("/rooms/{escaped:room}", auth=Bearer(Right.EDIT), response=RoomSummary)
@once
def edit_room(request: ApiRequest, room: str, body: RoomEdit) -> RoomSummary:
    """Set the host or the timeout, or finalise or reopen the room."""
    given = ["host" in body.model_fields_set, body.timeout is not None, body.finalised is not None]
    if not any(given) or (body.timeout is not None and body.finalised is not None):
        raise Refusal(_("Send “host”, or either “timeout” or “finalised”."))
    found, host = rooms.named(room), hosts.clean(body.host)
    with writing() if sum(given) > 1 else nullcontext():
        if "host" in body.model_fields_set:
            hosts.correct(request.auth, found, host)
        if body.timeout is not None:
            actions.set_timeout(request.auth, found, body.timeout)
        if body.finalised is not None:
            actions.set_finalised(request.auth, found, body.finalised)
    return get_room(request, room)


class RoomDeleted(BaseModel):
    change: int


@router.delete("/rooms/{escaped:room}", auth=Bearer(Right.EDIT), response=RoomDeleted)
@once
def delete_room(request: ApiRequest, room: str) -> RoomDeleted:
    """Its gifts leave every board. The change can be undone."""
    return RoomDeleted(change=actions.delete(request.auth, rooms.named(room)))


class ViewerEdit(Body):
    hidden: StrictBool


@router.patch(
    "/rooms/{escaped:room}/users/{escaped:id}", auth=Bearer(Right.EDIT), response=RoomViewer
)
@once
def edit_viewer(request: ApiRequest, room: str, id: str, body: ViewerEdit) -> RoomViewer:
    """Take a viewer off the room's boards, or bring them back. The rank is among everyone."""
    actions.set_hidden(request.auth, rooms.named(room), stored_id(id), body.hidden)
    # Without the neighbours: an answer is stored for retries, and no erasure would find them.
    return get_viewer(request, room, id, View.ALL).model_copy(update={"around": []})
