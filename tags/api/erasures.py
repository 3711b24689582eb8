"""Routes to erase users, and to see which erasures have not finished."""

from datetime import datetime
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from tags.api.idempotency import once
from tags.api.shapes import Body, Ids
from tags.erasure import finish, requests

router = Router(tags=["Users"])


class ErasureRequest(Body):
    ids: Ids
    dry_run: bool = Field(False, description="Only say what would go.")


class DeletedUpload(BaseModel):
    id: str
    name: str


class Erased(BaseModel):
    erased: int
    unknown: int = Field(description="IDs that were no user's.")
    change: int | None
    uploads: list[DeletedUpload] = Field([], description="The uploads that are deleted.")
    exports: list[int] = Field([], description="The exports whose files are deleted.")

    @classmethod
    def of(cls, plan: requests.Plan) -> "Erased":
        return cls(
            erased=plan.users,
            unknown=plan.unknown,
            change=plan.change,
            uploads=[DeletedUpload(id=each.key, name=each.file_name) for each in plan.uploads],
            exports=[export.pk for export in plan.exports],
        )


@router.post("/erasures", auth=Bearer(Right.ADMIN), response=Erased)
def erase(request: ApiRequest, body: ErasureRequest) -> Any:
    """Remove users from everything but backups. It cannot be undone, and is safe to repeat."""
    if body.dry_run:  # Which uses up no Idempotency-Key.
        return Erased.of(requests.preview(body.ids))
    answer = Erased.model_validate(_erase(request, body={"ids": body.ids}))
    if answer.change:
        requests.wait_for(answer.change)
    return answer


@once
def _erase(request: ApiRequest, body: dict[str, list[str]]) -> Erased:
    return Erased.of(requests.erase(request.auth, body["ids"]))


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
