"""Decorators for routes that write: safe to retry and, where small, committed in groups."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import BaseModel

from accounts.tokens import ApiRequest
from core.database import execute, execute_in, insert
from core.errors import Conflict, Refusal
from core.stored_data import StoredData
from core.web import ARRIVED
from tags.models import Receipt
from tags.store import group_commit
from tags.store.lock import extended_write, writing

KEEP = timedelta(days=1)
SMALL_BYTES = 8 << 10  # A longer request prepares without the lock, and commits alone.

Item = TypeVar("Item")
Route = Callable[..., Any]


class WriteRequest(ApiRequest):
    began: datetime  # Before it waited for anything. Users erased since then stay erased.


class _Ticket(NamedTuple):
    """Digests of an `Idempotency-Key` and of what was asked with it."""

    key: str
    request: str


class _Answered(NamedTuple):
    request: str
    answer: Any

    def again(self, ticket: _Ticket) -> Any:
        if self.request != ticket.request:
            raise Conflict(_("This Idempotency-Key was used for another request. Send a new one."))
        return self.answer


class _Repeat(Exception):
    """The request has been answered before."""


def once(route: Callable[..., BaseModel]) -> Route:
    """A repeat of an `Idempotency-Key` gets the first answer, which commits with the write.

    The route prepares without the write lock, and makes its change inside `writing`.
    """

    @wraps(route)
    def guarded(request: ApiRequest, **arguments: Any) -> Any:
        return _alone(_ticket(request, arguments), partial(route, request, **arguments))

    guarded.is_write = True  # type: ignore[attr-defined]
    return guarded


def grouped(route: Callable[..., BaseModel]) -> Route:
    """As `once`, but a small request runs wholly under the lock, and shares a commit."""

    @wraps(route)
    def deferred(request: WriteRequest, **arguments: Any) -> Callable[[], BaseModel]:
        return partial(route, request, **arguments)

    return _in_groups(deferred, lambda calls: [call() for call in calls], merges=False)


def merged(
    answer_each: Callable[[list[Item]], Sequence[BaseModel]],
) -> Callable[[Callable[..., Item]], Route]:
    """As `grouped`, but the route only returns an item. One call writes all that are waiting."""
    return partial(_in_groups, answer_each=answer_each, merges=True)


def merged_once(
    answer_each: Callable[[list[Item]], Sequence[BaseModel]],
) -> Callable[[Any, Item], Any]:
    """As `merged`, for clients that send no key. What was asked takes its place, unless None."""
    make = partial(_together, answer_each)

    def commit(asked: Any, item: Item) -> Any:
        ticket = None if asked is None else _Ticket(*[_digest(asked)] * 2)
        return group_commit.commit(make, (ticket, item), merges=True)

    return commit


def _in_groups(
    route: Callable[..., Item],
    answer_each: Callable[[list[Item]], Sequence[BaseModel]],
    *,
    merges: bool,
) -> Route:
    make = partial(_together, answer_each)

    @wraps(route)
    def guarded(request: WriteRequest, **arguments: Any) -> Any:
        request.began = request.META.get(ARRIVED) or timezone.now()
        ticket, item = _ticket(request, arguments), route(request, **arguments)
        if len(request.body) > SMALL_BYTES:
            return _alone(ticket, lambda: answer_each([item])[0])
        return group_commit.commit(make, (ticket, item), merges=merges)

    guarded.is_write = True  # type: ignore[attr-defined]
    return guarded


def _alone(ticket: _Ticket | None, write: Callable[[], BaseModel]) -> Any:
    if ticket is None:
        return write()

    def stop_if_answered() -> None:
        if _receipts([ticket]):
            raise _Repeat

    if not (earlier := _receipts([ticket])):
        try:
            with extended_write(stop_if_answered):
                answer = write()
                with writing():
                    _keep({ticket.key: _Answered(ticket.request, answer)})
            return answer
        except (_Repeat, Refusal):  # A retry that overtook it may be why it was refused.
            if not (earlier := _receipts([ticket])):
                raise
    return earlier[ticket.key].again(ticket)


def _together(
    answer_each: Callable[[list[Item]], Sequence[BaseModel]],
    calls: list[tuple[_Ticket | None, Item]],
) -> list[Any]:
    """Under the lock. Of the calls with one key, only the first is made."""
    earlier = _receipts(ticket for ticket, _item in calls if ticket)
    fresh: dict[str | int, tuple[str, Item]] = {}  # By key or, without one, by place.
    for place, (ticket, item) in enumerate(calls):
        if not ticket:
            fresh[place] = "", item
        elif ticket.key not in earlier:
            fresh.setdefault(ticket.key, (ticket.request, item))
    answers = answer_each([item for _request, item in fresh.values()]) if fresh else []
    made = {at: _Answered(fresh[at][0], each) for at, each in zip(fresh, answers, strict=True)}
    keyed = {key: each for key, each in made.items() if isinstance(key, str)}
    _keep(keyed)
    earlier |= keyed
    return [
        earlier[ticket.key].again(ticket) if ticket else made[place].answer
        for place, (ticket, _item) in enumerate(calls)
    ]


def _ticket(request: ApiRequest, arguments: Mapping[str, Any]) -> _Ticket | None:
    if not (given := request.META.get("HTTP_IDEMPOTENCY_KEY")):
        return None
    asked = [request.method, request.resolver_match.route, arguments]  # type: ignore[union-attr]
    return _Ticket(_digest([request.auth.name, given]), _digest(asked))


def _receipts(tickets: Iterable[_Ticket]) -> dict[str, _Answered]:
    sql = (
        "SELECT key, request, CAST(answer AS text) FROM tags_receipt WHERE at > %s AND key IN ({})"
    )
    oldest = connection.ops.adapt_datetimefield_value(timezone.now() - KEEP)
    rows = execute_in(sql, [ticket.key for ticket in tickets], oldest)
    return {key: _Answered(request, json.loads(answer)) for key, request, answer in rows}


def _keep(answers: Mapping[str, _Answered]) -> None:
    """Each takes the place of any that has expired."""
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    insert(
        "INSERT INTO tags_receipt (key, request, answer, at) VALUES {} ON CONFLICT (key)"
        " DO UPDATE SET request = excluded.request, answer = excluded.answer, at = excluded.at",
        ((key, each.request, each.answer.model_dump_json(), now) for key, each in answers.items()),
    )


class Receipts(StoredData):
    backed_up = (Receipt,)

    def expire(self) -> None:
        old = Receipt.objects.filter(at__lt=timezone.now() - KEEP)
        while old.filter(pk__in=old.values("pk")[:2000]).delete()[0]:
            pass  # Other writers get their turn in between.

    def empty(self) -> None:
        execute("DELETE FROM tags_receipt")


def _digest(value: Any) -> str:
    def plain(thing: Any) -> Any:
        return vars(thing) if isinstance(thing, BaseModel) else str(thing)

    return hashlib.sha256(json.dumps(value, default=plain, sort_keys=True).encode()).hexdigest()
