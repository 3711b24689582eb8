"""What saving a source and saving a delivery have in common."""

from collections.abc import Collection
from typing import Annotated, Any, Self, TypeVar

from django.utils import timezone, translation
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool

from accounts.roles import Actor
from connections import saved, schedules
from connections.models import Connection, Delivery, Source
from connections.systems import registry
from core.errors import Conflict, NotFound, Refusal, quoted
from core.web import beside
from tags.query.names import name_key
from tags.store.lock import assert_writing
from tags.store.names import clean_name

T = TypeVar("T", Source, Delivery)


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError(_("This holds a control character. Remove it."))
    return text


Text = Annotated[str, Field(max_length=100_000), AfterValidator(_storable)]


def whole(default: int | None, least: int, most: int, description: str) -> Any:
    return Field(default, ge=least, le=most, description=description)


class Settings(BaseModel):
    """The API's body, the command's flags and the page's form all become one of these."""

    model_config = ConfigDict(extra="forbid")

    connection: Text = Field(description="the connection's name")
    schedule: Text | None = Field(None, description="five cron fields, in local time")
    paused: StrictBool = Field(False, description="the schedule rests")

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        return cls.model_validate({name: v for name, v in fields.items() if v not in ("", None)})


def named(name: str) -> Source | Delivery:
    key = name_key(clean_name(name))
    if found := Source.objects.filter(key=key).first() or Delivery.objects.filter(key=key).first():
        return found
    raise NotFound(_("There is no source or delivery %s.") % quoted(name))


def refuse_taken(name: str) -> None:
    key = name_key(name)
    if Source.objects.filter(key=key).exists() or Delivery.objects.filter(key=key).exists():
        raise Conflict(_("The name %s is taken. Choose another.") % quoted(name), field="name")


def to_save(model: type[T], name: str) -> T:
    """As it is stored, or else a new one."""
    assert_writing()
    with beside("name"):
        key = name_key(name := clean_name(name))
        other: Any = Delivery if model is Source else Source
        if other.objects.filter(key=key).exists():
            cause = _("A source and a delivery cannot both be named %s. Choose another name.")
            raise Conflict(cause % quoted(name))
    task = model.objects.filter(key=key).first() or model(key=key)
    task.name = name
    return task


def fill(task: Source | Delivery, actor: Actor, settings: Settings, kinds: Collection[str]) -> None:
    with beside("connection"):
        task.connection = referred(saved.named, Connection, settings.connection)
        if task.connection.kind not in kinds:
            cause = _("%(name)s cannot be used for this. Its kind is: %(kind)s.")
            kind = registry.KINDS[task.connection.kind].label
            raise Refusal(cause % {"name": quoted(task.connection.name), "kind": kind})
    schedule = schedules.clean(settings.schedule or "")
    if (schedule, settings.paused) != (task.schedule, task.paused):  # Or a due run would be lost.
        task.next_at = None if settings.paused else schedules.next_after(schedule, timezone.now())
    task.schedule, task.paused = schedule, settings.paused
    task.owner, task.language = actor.name, translation.get_language()


def referred(find: Any, *arguments: Any) -> Any:
    """What a body names and is missing makes a bad request. Its own address was found."""
    try:
        return find(*arguments)
    except NotFound as missing:
        raise Refusal(str(missing)) from None


def set_paused(task: Source | Delivery, paused: bool) -> None:
    next_at = None if paused else schedules.next_after(task.schedule, timezone.now())
    changing = type(task).objects.filter(pk=task.pk, paused=not paused)
    changing.update(paused=paused, next_at=next_at)
