"""Routes for profiles, explanations and snapshots."""

from ninja import Router
from pydantic import BaseModel, Field, StrictInt

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.database import reading
from tags.api.catalogue import Deleted
from tags.api.idempotency import once
from tags.api.shapes import Body, Id, Name
from tags.attribute_types.number import NUMBER
from tags.bitmaps.planes import UNIT
from tags.campaigns import profiles, snapshots
from tags.campaigns.means import Sample
from tags.campaigns.profiles import Slice
from tags.campaigns.rates import Rate
from tags.catalogue import targets
from tags.models import Kind
from tags.query import tree
from tags.query.printer import to_text
from tags.segments import audiences
from tags.segments.asked import parse_checked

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


@router.post(
    "/profile",
    auth=Bearer(Right.COUNT),
    response=Profile,
    exclude_none=True,
    operation_id="tags_api_insights_profile",
)
def profile(request: ApiRequest, body: ProfileRequest) -> Profile:
    """The tags and choices most over- and under-represented, but for those the query uses."""
    query = parse_checked(request.auth, body.query)
    sees_private = request.auth.can(Right.PRIVATE)
    with reading():
        found = profiles.of(query, body.limit, body.search or "", sees_private=sees_private)
        answer = Profile(
            count=found.count,
            total=found.total,
            over=_parts(found.over),
            under=_parts(found.under),
            examined=found.examined,
            available=found.available,
        )
        if body.attribute:
            split = profiles.by_attribute(query, body.attribute, sees_private=sees_private)
            answer.by_attribute = _split(split)
        if body.group:
            answer.by_group = _split(profiles.by_group(query, body.group))
    return answer


def _split(breakdown: profiles.Breakdown) -> Split:
    return Split(rows=_parts(breakdown.rows), left_out=breakdown.left_out)


def _parts(slices: list[Slice]) -> list[Part]:
    return [
        Part(query=to_text(s.condition), count=s.inside.hits, total=s.overall.hits) for s in slices
    ]


class ExplainRequest(Body):
    query: str
    user: Id


class Verdict(BaseModel):
    query: str
    member: bool


class Explanation(BaseModel):
    member: bool
    clauses: list[Verdict]


@router.post("/explain", auth=Bearer(Right.USERS), response=Explanation)
def explain(request: ApiRequest, body: ExplainRequest) -> Explanation:
    """Whether one user matches, and each condition alone. An unknown ID matches nothing."""
    query = parse_checked(request.auth, body.query)
    conditions = list(tree.conditions(query))
    member, *verdicts = audiences.check_each([query, *conditions], body.user)
    pairs = zip(conditions, verdicts, strict=True)
    return Explanation(
        member=member, clauses=[Verdict(query=to_text(c), member=v) for c, v in pairs]
    )


class SnapshotRequest(Body):
    name: Name
    query: str
    size: StrictInt | None = Field(None, description="Left out: everyone but the holdout.")
    holdout: StrictInt | None = None
    seed: StrictInt | None = Field(None, description="The same seed and data give the same draw.")


class SnapshotTaken(BaseModel):
    count: int
    holdout: int
    seed: int


@router.post("/snapshots", auth=Bearer(Right.EDIT), response=SnapshotTaken)
@once
def take_snapshot(request: ApiRequest, body: SnapshotRequest) -> SnapshotTaken:
    """Freeze an audience, or a uniform draw from it, without its suppressed users."""
    query, holdout = parse_checked(request.auth, body.query), body.holdout or 0
    draw = snapshots.take(request.auth, body.name, query, body.size, holdout, body.seed)
    return SnapshotTaken(count=draw.count, holdout=draw.holdout, seed=draw.seed)


class Group(BaseModel):
    users: int
    total: str = Field(description="The sum of the measure, or how many users match the query.")
    mean: float = Field(description="That for each user. Of a query, their share.")


class Result(BaseModel):
    audience: Group
    holdout: Group
    difference: float = Field(description="The audience's mean less the holdout's.")
    interval: tuple[float, float] = Field(description="Of the difference, at 95%.")


@router.get("/snapshots/{escaped:name}/result", auth=Bearer(Right.COUNT), response=Result)
def snapshot_result(request: ApiRequest, name: str, outcome: str) -> Result:
    """Compare a snapshot with its holdout, by a query or by a measure such as `sum(buy.amount)`."""
    found = snapshots.result(request.auth, targets.named(Kind.SNAPSHOT, name).name, outcome)
    return Result(
        audience=_group(found.audience),
        holdout=_group(found.holdout),
        difference=found.difference,
        interval=found.interval,
    )


def _group(group: Rate | Sample) -> Group:
    if isinstance(group, Rate):
        return Group(users=group.users, total=str(group.hits), mean=group.share)
    total = NUMBER.show(int(group.total * UNIT))
    return Group(users=group.users, total=total, mean=float(group.mean))


@router.delete("/snapshots/{escaped:name}", auth=Bearer(Right.EDIT), response=Deleted)
@once
def delete_snapshot(request: ApiRequest, name: str) -> Deleted:
    """Delete a snapshot. Refused with 409 while a segment uses it."""
    return Deleted(change=targets.delete(request.auth, targets.named(Kind.SNAPSHOT, name)).change)
