"""Routes for the history."""

from ninja import Router
from pydantic import BaseModel, Field

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from tags.api.idempotency import once
from tags.history.undo import preview
from tags.history.undo import undo as take_back
from tags.store.effects import Effect, Outcome

router = Router(tags=["History"])


class Undone(BaseModel):
    change: int | None = Field(description="The undo's own number. Null in a preview.")
    users_removed: int
    users_returned: int
    effects: list[Effect]

    @classmethod
    def of(cls, outcome: Outcome) -> "Undone":
        return cls(
            change=outcome.change,
            users_removed=outcome.retired,
            users_returned=outcome.new_users,
            effects=outcome.effects,
        )


@router.get("/changes/{change}/undo", auth=Bearer(Right.EDIT), response=Undone)
def preview_undo(request: ApiRequest, change: int) -> Undone:
    """What undoing this change would do now."""
    return Undone.of(preview(change))


@router.post("/changes/{change}/undo", auth=Bearer(Right.EDIT), response=Undone)
@once
def undo(request: ApiRequest, change: int) -> Undone:
    """Take a change back, and keep all later ones. 409 says why if it cannot be."""
    return Undone.of(take_back(request.auth, change))
