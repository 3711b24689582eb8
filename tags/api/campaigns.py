"""Routes for snapshots and for explaining."""

from ninja import Router
from pydantic import BaseModel, Field, StrictInt

from config.accounts.roles import Right
from config.accounts.tokens import ApiRequest, Bearer
from tags import audiences, snapshots, targets
from tags.api.catalogue import Deleted
from tags.api.idempotency import once
from tags.api.shapes import Body, Id, Name
from tags.models import Kind
from tags.query import tree
from tags.query.printer import to_text
from tags.store.unknown_values import parse_checked

router = Router(tags=["Campaigns"])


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
    query = parse_checked(body.query)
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
    query, holdout = parse_checked(body.query), body.holdout or 0
    draw = snapshots.take(request.auth, body.name, query, body.size, holdout, body.seed)
    return SnapshotTaken(count=draw.count, holdout=draw.holdout, seed=draw.seed)


@router.delete("/snapshots/{escaped:name}", auth=Bearer(Right.EDIT), response=Deleted)
@once
def delete_snapshot(request: ApiRequest, name: str) -> Deleted:
    """Delete a snapshot. Refused with 409 while a segment uses it."""
    return Deleted(change=targets.delete(request.auth, targets.named(Kind.SNAPSHOT, name)).change)
