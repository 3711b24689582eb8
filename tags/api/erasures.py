"""Routes to erase users, and to see which erasures have not finished."""

from datetime import datetime
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from tags.api.idempotency import once
from tags.api.shapes import Body, Ids
from tags.erasure import finish, named_users, requests

router = Router(tags=["Users"])


class ErasureRequest(Body):
    ids: Ids
    match: str = Field("", description="The text attribute of which `ids` are values, or `id`.")
    all_matches: bool = Field(False, description="Erase every user who shares such a value.")
    dry_run: bool = Field(False, description="Only say what would go.")


class DeletedUpload(BaseModel):
    id: str
    name: str


class Erased(BaseModel):
    erased: int
    unknown: int = Field(description="IDs or values that were no user's.")
    change: int | None
    uploads: list[DeletedUpload] = Field([], description="The uploads that are deleted.")
    exports: list[int] = Field([], description="The exports whose files are deleted.")
    segments: list[str] = Field([], description="The segments that lose an ID or a text.")

    @classmethod
    def of(cls, plan: requests.Plan) -> "Erased":
        return cls(
            erased=plan.users,
            unknown=plan.unknown,
            change=plan.change,
            uploads=[DeletedUpload(id=each.key, name=each.file_name) for each in plan.uploads],
            exports=[export.pk for export in plan.exports],
            segments=[segment.name for segment in plan.segments],
        )


@router.post("/erasures", auth=Bearer(Right.ADMIN), response=Erased)
def erase(request: ApiRequest, body: ErasureRequest) -> Any:
    """Remove users from everything but backups. It cannot be undone, and is safe to repeat."""
    if body.dry_run:  # Which uses up no Idempotency-Key.
        named = _named(body)
        return Erased.of(requests.preview(named.ids, named.unmatched))
    answer = Erased.model_validate(_erase(request, body=body))
    if answer.change:
        requests.wait_for(answer.change)
    return answer


@once
def _erase(request: ApiRequest, body: ErasureRequest) -> Erased:
    named = _named(body)
    return Erased.of(requests.erase(request.auth, named.ids, named.unmatched))


def _named(body: ErasureRequest) -> named_users.Named:
    return named_users.find(body.ids, body.match, all_matches=body.all_matches).unless_doubtful()


erase.is_write = True  # type: ignore[attr-defined]


class Unfinished(BaseModel):
    change: int
    at: datetime
    users: int
    left: str = Field(description="What remains to be done, in words.")


class Erasures(BaseModel):
    unfinished: list[Unfinished]


@router.get("/erasures", auth=Bearer(Right.ADMIN), response=Erasures)
def unfinished_erasures(request: ApiRequest) -> Erasures:
    """Those that were cut short, or wait for Redis or an import. They finish by themselves."""
    return Erasures(
        unfinished=[
            Unfinished(change=each.change, at=each.at, users=each.users, left=left)
            for each, left in finish.unfinished()
        ]
    )
