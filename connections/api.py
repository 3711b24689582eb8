"""Routes for connections, sources, deliveries, their runs, and channels."""

from datetime import datetime
from typing import Annotated, Any

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field, StrictBool

from accounts import tokens
from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from connections import runs, saved
from connections.deliveries import saved as deliveries
from connections.deliveries.saved import DeliverySettings
from connections.models import Connection, Delivery, Run, Source
from connections.sources import saved as sources
from connections.sources.saved import SourceSettings
from connections.tasks import Text
from core.errors import NotFound
from tags.api.idempotency import once
from tags.api.shapes import Body
from tags.catalogue import channels, targets
from tags.models import Channel, Kind
from tags.store.ids import clean_id

router = Router(tags=["Connections, sources and deliveries"])
_ADMIN, _EDIT, _EXPORT = Bearer(Right.ADMIN), Bearer(Right.EDIT), Bearer(Right.EXPORT)


class Gone(BaseModel):
    deleted: str


class ConnectionEdit(Body):
    url: Text = Field("", description="Left out, it stays as it is.")
    private_key: Text = Field("", description="For SFTP.")
    alerts: StrictBool | None = Field(
        None, description="Tell this webhook of held and failed runs."
    )
    new_secret: StrictBool = Field(False, description="Give the webhook another signing key.")


class ConnectionShown(BaseModel):
    name: str
    kind: str
    address: str
    alerts: bool
    secret: str | None = Field(None, description="A webhook's new signing key. It is shown once.")

    @classmethod
    def of(cls, found: Connection, secret: str = "") -> "ConnectionShown":
        fields = {name: getattr(found, name) for name in ("name", "kind", "address", "alerts")}
        return cls(**fields, secret=secret or None)


class Connections(BaseModel):
    connections: list[ConnectionShown]


@router.get("/connections", auth=_EXPORT, response=Connections, exclude_none=True)
def list_connections(request: ApiRequest) -> Connections:
    """Every connection, without its secrets."""
    return Connections(connections=[*map(ConnectionShown.of, Connection.objects.all())])


@router.put("/connections/{escaped:name}", auth=_ADMIN, response=ConnectionShown, exclude_none=True)
def put_connection(request: ApiRequest, name: str, body: ConnectionEdit) -> ConnectionShown:
    """Store where and how to connect. No `Idempotency-Key` keeps the answer, which has a secret."""
    return ConnectionShown.of(*saved.put(request.auth, name, **body.model_dump()))


put_connection.is_write = True  # type: ignore[attr-defined]


@router.get(
    "/connections/{escaped:name}", auth=_EXPORT, response=ConnectionShown, exclude_none=True
)
def get_connection(request: ApiRequest, name: str) -> ConnectionShown:
    """A connection, without its secrets."""
    return ConnectionShown.of(saved.named(Connection, name))


@router.post(
    "/connections/{escaped:name}/test", auth=_ADMIN, response=ConnectionShown, exclude_none=True
)
def test_connection(request: ApiRequest, name: str) -> ConnectionShown:
    """Connect to it. 502 says why that failed."""
    saved.test(request.auth, connection := saved.named(Connection, name))
    return ConnectionShown.of(connection)


@router.delete("/connections/{escaped:name}", auth=_ADMIN, response=Gone)
@once
def delete_connection(request: ApiRequest, name: str) -> Gone:
    """Refused with 409 while a source or a delivery uses it."""
    saved.delete(request.auth, connection := saved.named(Connection, name))
    return Gone(deleted=connection.name)


class RunShown(BaseModel):
    """A source's has `rows`, `files` and the import's other counts. A delivery's has `matched`,
    which is `suppressed` + `capped` + `held_out` + `sent` + `owed`, and `left`."""

    model_config = {"extra": "allow"}

    id: int
    state: Run.State
    error: str | None
    number: int | None = Field(description="A delivery's `{run}`.")
    changes: list[int] = Field(description="Those that a source made. Each can be undone.")
    notes: list[str]
    created_at: datetime
    ended_at: datetime | None
    retry_at: datetime | None

    @classmethod
    def of(cls, run: Run) -> "RunShown":
        fields = {name: getattr(run, name) for name in cls.model_fields}
        return cls(**fields | {"error": run.error or None} | run.counts)


class Runs(BaseModel):
    runs: list[RunShown] = Field(description="The latest first.")


class RunAsked(Body):
    force: StrictBool = Field(False, description="Release a hold.")


class Standing(BaseModel):
    name: str
    owner: str
    next_at: datetime | None
    last_run: RunShown | None


class SourceShown(SourceSettings, Standing):
    options: dict[str, Any]  # type: ignore[assignment]


class DeliveryShown(DeliverySettings, Standing):
    pass


def shown(task: Source | Delivery) -> SourceShown | DeliveryShown:
    last = task.last_run
    fields: dict[str, Any] = {"name": task.name, "owner": task.owner, "next_at": task.next_at}
    standing: dict[str, Any] = fields | {"last_run": last and RunShown.of(last)}
    if isinstance(task, Delivery):
        return DeliveryShown(**dict(deliveries.settings_of(task)) | standing)
    settings = sources.settings_of(task)
    options = settings.options.model_dump(mode="json", exclude_unset=True)
    return SourceShown.model_validate(dict(settings) | standing | {"options": options})


class Sources(BaseModel):
    sources: list[SourceShown]


class Deliveries(BaseModel):
    deliveries: list[DeliveryShown]


@router.get("/sources", auth=_EDIT, response=Sources)
def list_sources(request: ApiRequest) -> Any:
    """Every source, with its last run."""
    return {"sources": [*map(shown, Source.objects.all())]}


@router.put("/sources/{escaped:name}", auth=_ADMIN, response=SourceShown)
@once
def put_source(request: ApiRequest, name: str, body: SourceSettings) -> BaseModel:
    """Save a query or a pattern of files to import. A new query or new options read everything."""
    return shown(sources.put(request.auth, name, body))


@router.get("/sources/{escaped:name}", auth=_EDIT, response=SourceShown)
def get_source(request: ApiRequest, name: str) -> BaseModel:
    """A source, with its last run."""
    return shown(saved.named(Source, name))


@router.delete("/sources/{escaped:name}", auth=_ADMIN, response=Gone)
@once
def delete_source(request: ApiRequest, name: str) -> Gone:
    """What it has imported stays."""
    sources.delete(request.auth, source := saved.named(Source, name))
    return Gone(deleted=source.name)


@router.post("/sources/{escaped:name}/reset", auth=_ADMIN, response=SourceShown)
@once
def reset_source(request: ApiRequest, name: str) -> BaseModel:
    """Have its next run read every row or file again, and accept other columns."""
    sources.reset(request.auth, source := saved.named(Source, name))
    return shown(source)


@router.get("/deliveries", auth=_EXPORT, response=Deliveries)
def list_deliveries(request: ApiRequest) -> Any:
    """Every delivery, with its last run."""
    return {"deliveries": [*map(shown, Delivery.objects.all())]}


@router.put("/deliveries/{escaped:name}", auth=_EXPORT, response=DeliveryShown)
@once
def put_delivery(request: ApiRequest, name: str, body: DeliverySettings) -> BaseModel:
    """Save where a segment's users go. It runs for as long as this token may export."""
    token = tokens.known(tokens.write_key(request.META["HTTP_AUTHORIZATION"]))
    assert token
    return shown(deliveries.put(request.auth, name, body, token[0]))


@router.get("/deliveries/{escaped:name}", auth=_EXPORT, response=DeliveryShown)
def get_delivery(request: ApiRequest, name: str) -> BaseModel:
    """A delivery, with its last run."""
    return shown(saved.named(Delivery, name))


@router.delete("/deliveries/{escaped:name}", auth=_EXPORT, response=Gone)
@once
def delete_delivery(request: ApiRequest, name: str) -> Gone:
    """It forgets whom it has sent, and gives up what it owes."""
    deliveries.delete(request.auth, delivery := saved.named(Delivery, name))
    return Gone(deleted=delivery.name)


def _add_run_routes(model: Any, root: str, reads: Bearer, writes: Bearer) -> None:
    def add(method: str, path: str, auth: Bearer, response: Any, verb: str) -> Any:
        route, id = f"/{root}/{{escaped:name}}/runs{path}", f"{verb}_{model.kind}_run"
        about: dict[str, Any] = {"operation_id": id, "url_name": id}
        about["summary"] = id.replace("_", " ").capitalize()
        return router.api_operation([method], route, auth=auth, response=response, **about)

    def numbered(name: str, run: int) -> Run:
        if 0 < run < 2**63 and (found := saved.named(model, name).runs.filter(pk=run).first()):
            return found
        raise NotFound(_("There is no run %s.") % run)

    @add("GET", "", reads, Runs, "list")
    def latest(request: ApiRequest, name: str) -> Runs:
        """Its last 100 runs."""
        return Runs(runs=[*map(RunShown.of, saved.named(model, name).runs.all()[:100])])

    @add("POST", "", writes, RunShown, "start")
    @once
    def start(request: ApiRequest, name: str, body: RunAsked | None = None) -> RunShown:
        """Have the worker run it now. A run that is under way, or owes users, is the answer."""
        force = bool(body and body.force)
        return RunShown.of(runs.ask(request.auth, saved.named(model, name), force=force))

    @add("GET", "/{run}", reads, RunShown, "follow")
    def follow(request: ApiRequest, name: str, run: int) -> RunShown:
        """Ask again until `state` is `done`, `held` or `failed`."""
        return RunShown.of(numbered(name, run))

    @add("POST", "/{run}/cancel", writes, RunShown, "cancel")
    @once
    def cancel(request: ApiRequest, name: str, run: int) -> RunShown:
        """Stop it. A delivery gives up what it owes."""
        return RunShown.of(runs.cancel(request.auth, numbered(name, run)))


_add_run_routes(Source, "sources", _EDIT, _ADMIN)
_add_run_routes(Delivery, "deliveries", _EXPORT, _EXPORT)


class Previewed(BaseModel):
    matched: int
    suppressed: int
    capped: int
    held_out: int
    sent: int
    left: int
    hold: str | None = Field(description="Why a run would be held.")
    warning: str | None = Field(description="Of a tag like an opt-out that does not suppress.")
    sample: str = Field(description="The message or the file for its first five users.")


@router.get("/deliveries/{escaped:name}/preview", auth=_EXPORT, response=Previewed)
def preview_delivery(request: ApiRequest, name: str) -> Previewed:
    """What a run would do now."""
    from connections.deliveries import previews  # Late, since it loads the senders' libraries.

    found = previews.preview(saved.named(Delivery, name))
    hold, warning = found.hold or None, found.warning or None
    return Previewed(**found.counts, hold=hold, warning=warning, sample=found.sample)


class UserFate(BaseModel):
    last_run: str | None = Field(description="Null if that did not concern them.")
    next_run: str
    variant: str | None
    suppressed_by: list[str]


@router.get("/deliveries/{escaped:name}/users/{escaped:id}", auth=_EDIT, response=UserFate)
def explain_delivery(request: ApiRequest, name: str, id: str) -> UserFate:
    """Whether a user was sent, suppressed, capped or held out, and what a run would do now."""
    from connections.deliveries import previews  # Likewise.

    return UserFate(**previews.why(saved.named(Delivery, name), clean_id(id))._asdict())


class GroupShown(BaseModel):
    variant: str | None
    held_out: bool
    users: int
    reached: int = Field(description="Those who did the event in time.")
    waiting: int = Field(description="Those whose days have not all passed.")
    mean: float = Field(description="The sum, or else the number of times, for each user.")
    rate_interval: tuple[float, float] | None = Field(description="95%, over the first group's.")
    mean_interval: tuple[float, float] | None


class Results(BaseModel):
    groups: list[GroupShown]


@router.get("/deliveries/{escaped:name}/result", auth=_EXPORT, response=Results)
def compare_delivery(
    request: ApiRequest,
    name: str,
    event: str,
    sum: str = "",
    days: Annotated[int, Query(ge=1, le=365)] = 7,
) -> Results:
    """What its holdout and its variants did within so many days of each user's first sending."""
    from connections.deliveries import results  # Likewise.

    asked = saved.named(Delivery, name), targets.named(Kind.EVENT, event), sum, days
    return Results(
        groups=[
            GroupShown(
                variant=each.name or None,
                held_out=each.held_out,
                users=each.sums.users,
                reached=each.reached,
                waiting=each.waiting,
                mean=float(each.sums.mean),
                rate_interval=each.rates.interval if each.rates else None,
                mean_interval=each.means.interval if each.means else None,
            )
            for each in results.compare(request.auth, *asked)
        ]
    )


class Cap(Body):
    cap: int | None = Field(ge=0, le=10**6, description="Messages to a user. Null is no limit.")
    days: int = Field(1, ge=1, le=366, description="In so many days, today included.")


class ChannelShown(Cap):
    name: str

    @classmethod
    def of(cls, channel: Channel) -> "ChannelShown":
        return cls(name=channel.name, cap=channel.cap, days=channel.days)


@router.put("/channels/{escaped:name}", auth=_ADMIN, response=ChannelShown)
@once
def put_channel(request: ApiRequest, name: str, body: Cap) -> ChannelShown:
    """Cap the messages that all deliveries of a channel send to one user."""
    return ChannelShown.of(channels.put(request.auth, name, body.cap, body.days))


@router.get("/channels/{escaped:name}", auth=_EXPORT, response=ChannelShown)
def get_channel(request: ApiRequest, name: str) -> ChannelShown:
    """A channel's cap."""
    return ChannelShown.of(channels.existing(name))


@router.delete("/channels/{escaped:name}", auth=_ADMIN, response=Gone)
@once
def delete_channel(request: ApiRequest, name: str) -> Gone:
    """Refused with 409 while a tag or a delivery uses it."""
    channels.delete(request.auth, channel := channels.existing(name))
    return Gone(deleted=channel.name)
