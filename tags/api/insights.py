"""The route for an audience's profile."""

from ninja import Router
from pydantic import BaseModel, Field, StrictInt

from config.accounts.roles import Right
from config.accounts.tokens import ApiRequest, Bearer
from config.database import reading
from tags.api.shapes import Body, Name
from tags.insights import breakdowns, profiles
from tags.insights.traits import Slice
from tags.query.printer import to_text
from tags.store.unknown_values import parse_checked

router = Router(tags=["Campaigns"])


class ProfileRequest(Body):
    query: str
    limit: StrictInt = Field(10, ge=1, le=1000, description="Of `over`, and of `under`.")
    search: Name | None = Field(None, description="Look only at names that hold this.")
    attribute: Name | None = Field(None, description="Break the audience down by it too.")
    group: Name | None = Field(None, description="Break the audience down by this tag group too.")


class Part(BaseModel):
    query: str
    count: int = Field(description="In the audience.")
    total: int = Field(description="Among all users.")


class Split(BaseModel):
    rows: list[Part]
    left_out: int = Field(description="Rarer values or tags that have no row.")


class Profile(BaseModel):
    count: int
    total: int
    over: list[Part]
    under: list[Part]
    examined: int = Field(description="How many tags and choices were looked at: the largest.")
    available: int
    by_attribute: Split | None = None
    by_group: Split | None = None


@router.post("/profile", auth=Bearer(Right.COUNT), response=Profile, exclude_none=True)
def profile(request: ApiRequest, body: ProfileRequest) -> Profile:
    """The tags and choices most over- and under-represented, but for those the query uses."""
    query = parse_checked(body.query)
    with reading():
        found = profiles.of(query, body.limit, body.search or "")
        answer = Profile(
            count=found.count,
            total=found.total,
            over=_parts(found.over),
            under=_parts(found.under),
            examined=found.examined,
            available=found.available,
        )
        if body.attribute:
            answer.by_attribute = _split(breakdowns.by_attribute(query, body.attribute))
        if body.group:
            answer.by_group = _split(breakdowns.by_group(query, body.group))
    return answer


def _split(breakdown: breakdowns.Breakdown) -> Split:
    return Split(rows=_parts(breakdown.rows), left_out=breakdown.left_out)


def _parts(slices: list[Slice]) -> list[Part]:
    return [
        Part(query=to_text(s.condition), count=s.inside.hits, total=s.overall.hits) for s in slices
    ]
