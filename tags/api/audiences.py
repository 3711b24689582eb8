"""Routes that ask who matches a query."""

from typing import Annotated

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.database import reading
from tags.api.shapes import Body, Ids, answer
from tags.exports import create, pages
from tags.query import tree
from tags.query.printer import to_text
from tags.segments import audiences, id_pages
from tags.segments.asked import parse_checked

router = Router(tags=["Audiences"])
MAX_PAGE = 100_000


class CountRequest(Body):
    query: str = Field(examples=["vip AND NOT churned"])
    clauses: bool = False


class Clause(BaseModel):
    query: str
    count: int


class Count(BaseModel):
    count: int
    total: int
    exportable: int = Field(description="`count` without the suppressed.")
    clauses: list[Clause] | None = None


@router.post("/count", auth=Bearer(Right.COUNT), response=Count)
def count(request: ApiRequest, body: CountRequest) -> HttpResponse:
    """How many users match, and how many there are. `clauses` counts each condition alone."""
    query = parse_checked(request.auth, body.query, deferred=True)
    conditions = list(tree.conditions(query)) if body.clauses else []
    found = audiences.count_each([query, tree.exportable(query), *conditions])
    matched, exportable, *alone = found.counts
    clauses = [
        Clause(query=to_text(condition), count=size)
        for condition, size in zip(conditions, alone, strict=True)
    ]
    return answer(
        Count(count=matched, total=found.total, exportable=exportable, clauses=clauses or None)
    )


class CheckRequest(Body):
    query: str
    ids: Ids


class Check(BaseModel):
    members: list[bool]


@router.post("/check", auth=Bearer(Right.CHECK), response=Check)
def check(request: ApiRequest, body: CheckRequest) -> HttpResponse:
    """For each ID, whether it matches. An unknown ID does not."""
    query = parse_checked(request.auth, body.query, deferred=True)
    return answer(Check(members=audiences.check(query, body.ids)))


class MembersRequest(Body):
    query: str
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 1000
    cursor: str | None = Field(None, description="The previous page's `next`.")
    columns: Annotated[list[str], Field(max_length=create.MAX_COLUMNS)] | None = Field(
        None, description="As for an export's `--column`.", examples=[["email", "sha256(phone)"]]
    )


class Members(BaseModel):
    ids: list[str]
    next: str | None
    users: list[dict[str, pages.Value]] | None = Field(
        default=None,
        description="Only with `columns`: each user's `id`, and their value in each column.",
    )


@router.post("/members", auth=Bearer(Right.EXPORT), response=Members, exclude_unset=True)
def members(request: ApiRequest, body: MembersRequest) -> Members:
    """One page of the matching IDs. Each page is its own moment, and is recorded as an export."""
    after = id_pages.read_cursor(body.cursor)
    with reading():
        query, wanted = (
            parse_checked(request.auth, body.query),
            pages.asked(body.columns or [], body.limit),
        )
        page, columns = id_pages.page(tree.exportable(query), body.limit, after), [*wanted.values()]
        found = Members(ids=page.ids, next=None if page.next is None else str(page.next))
        if body.columns is not None:
            found.users = [
                {pages.ID: user_id, **dict(zip(wanted, row, strict=True))}
                for user_id, row in zip(page.ids, pages.values(page.ids, columns), strict=True)
            ]
    create.record_page(request.auth, query, columns, len(page.ids), continued=after is not None)
    return found
