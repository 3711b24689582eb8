"""Saving and deleting deliveries."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated

from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from pydantic import Field, StrictBool

from accounts import audit
from accounts.models import Account
from accounts.roles import Actor, Right, Via
from connections import tasks
from connections.deliveries import ledger
from connections.models import Delivery, Send
from connections.systems import paths, registry
from connections.tasks import Text, whole
from core.errors import Conflict, Forbidden, Refusal, listing, quoted
from core.web import beside
from tags import formats
from tags.catalogue import channels, targets
from tags.exports import columns
from tags.exports.columns import Wanted
from tags.exports.measure_columns import MeasureColumn
from tags.formats import Format
from tags.models import Kind
from tags.query.names import name_key
from tags.segments import saved as segments
from tags.store import days, own_events
from tags.store.lock import writing
from tags.store.names import clean_name
from tags.users.own_texts import ADDRESS

VARIANT, CHANGE = "variant", "change"
MOST_COLUMNS, MOST_VARIANTS = 100, 10
_REDIS_FORMAT = "tags.formats.binary_bitmaps.REDIS_STRING"
_PLAIN = ("priority", "holdout", "hold_users", "hold_factor", "steady_days", "quiet_days")


class DeliverySettings(tasks.Settings):
    segment: Text | None = Field(None, description="the segment's name")
    tag: Text | None = Field(None, description="or else a suppressing tag, for a block list")
    send: Send = Field(description="everyone each run, those who entered, or the changes")
    backfill: StrictBool | None = Field(None, description="the first run sends those already in it")
    columns: list[Text] = Field([], max_length=MOST_COLUMNS, description="as for an export")
    format: Text | None = Field(None, description="default: by the path's ending, or csv")
    path: Text | None = Field(
        None, description="a file's name with {date} and {run}, or a Redis key"
    )
    channel: Text | None = Field(None, description="whose opt-outs and cap apply")
    priority: int = whole(100, 1, 10**6, "1 goes first")
    variants: dict[Text, Annotated[float, Field(gt=0, le=10**6)]] = Field(
        {}, max_length=MOST_VARIANTS, description="each variant's weight"
    )
    holdout: float = Field(0, ge=0, lt=100, description="the percentage that is not sent")
    hold_users: int = whole(1000, 0, 10**12, "hold a run of more users")
    hold_factor: int = whole(5, 0, 10**6, "but only over so many times the usual")
    steady_days: int = whole(7, 1, 365, "hold if an event arrived on so many days running")
    quiet_days: int = whole(2, 0, 365, "and then not for so many; 0 never holds")


def settings_of(delivery: Delivery) -> DeliverySettings:
    named = (delivery.connection, delivery.segment, delivery.tag, delivery.channel)
    fields = {name: getattr(delivery, name) for name in DeliverySettings.model_fields}
    fields |= {
        name: each and each.name
        for name, each in zip(("connection", "segment", "tag", "channel"), named, strict=True)
    }
    fields |= {
        "columns": [each[0] for each in delivery.columns],
        "variants": dict(delivery.variants),
    }
    return DeliverySettings.of(fields)


def put(actor: Actor, name: str, settings: DeliverySettings, token: int | None = None) -> Delivery:
    """Whoever saves it becomes its owner. `token` is theirs, if they come through the API."""
    with writing():
        delivery = tasks.to_save(Delivery, name)
        actor.require(Right.ADMIN if settings.tag or delivery.tag_id else Right.EXPORT)
        before = _course(delivery) if delivery.pk else None
        tasks.fill(delivery, actor, settings, registry.DESTINATIONS)
        _choose_users(delivery, settings)
        _choose_columns(delivery, settings)
        _choose_place(delivery, settings)
        is_staff = actor.via == Via.PAGE
        delivery.account = Account.objects.get(username=actor.name) if is_staff else None
        delivery.token_id = token
        if before and before != _course(delivery):
            _change_course(delivery, before)
        own_events.ensure()
        delivery.save()
        about = {"name": delivery.name, "connection": delivery.connection.name}
        audit.record(actor, "delivery_saved", **about)
    return delivery


def _course(delivery: Delivery) -> tuple[object, ...]:
    users = delivery.segment_id, delivery.tag_id
    return delivery.send, users, delivery.connection_id, delivery.channel_id, delivery.path


def _change_course(delivery: Delivery, before: tuple[object, ...]) -> None:
    """Nobody who was sent is sent again, and `backfill` decides about another segment's users."""
    if delivery.runs.filter(owes=True).exists():
        raise Conflict(_("Its last run still owes users. Run it, or cancel that run, first."))
    if before[0] != delivery.send:
        ledger.forget(delivery)
    delivery.started &= before[:2] == _course(delivery)[:2]


def _choose_users(delivery: Delivery, settings: DeliverySettings) -> None:
    if bool(settings.segment) == bool(settings.tag):
        raise Refusal(_("Name a segment or, for a block list, a suppressing tag."), field="segment")
    delivery.segment = delivery.tag = None
    with beside("segment"):
        if settings.segment:
            delivery.segment = tasks.referred(segments.named, settings.segment)
        else:
            delivery.tag = tasks.referred(targets.named, Kind.TAG, settings.tag)
        if delivery.tag and not delivery.tag.suppress:
            raise Refusal(_("Only a suppressing tag is a block list. For others, save a segment."))
        if delivery.tag and (settings.channel or settings.holdout or settings.variants):
            raise Refusal(_("A block list has no channel, holdout or variants."))
    if settings.send != Send.ALL and settings.backfill is None:
        cause = _("Say whether the first run sends those who are in it already: backfill.")
        raise Refusal(cause, field="backfill")
    delivery.send, delivery.backfill = settings.send, settings.backfill
    with beside("channel"):
        delivery.channel = channels.named(settings.channel) if settings.channel else None
    for name in _PLAIN:
        setattr(delivery, name, getattr(settings, name))
    with beside("variants"):
        variants = {name_key(n): [clean_name(n), w] for n, w in settings.variants.items()}
        if len(variants) < len(settings.variants):
            raise Refusal(_("Two variants have one name. Rename one."))
    delivery.variants = [variants[key] for key in sorted(variants)]


def _choose_columns(delivery: Delivery, settings: DeliverySettings) -> None:
    """One that it has already keeps its name and its meaning, whatever has been renamed since."""
    had = {each[0]: each for each in delivery.columns if columns.from_field(each[2])}
    with beside("columns"):
        delivery.columns = [
            had.get(asked) or _column(asked) for asked in dict.fromkeys(settings.columns)
        ]
        taken = ["id", "user_id", *[VARIANT] * bool(delivery.variants)]
        taken += [CHANGE] * (delivery.send == Send.CHANGES)
        for asked, header, field in delivery.columns:
            if {asked, header} & {*taken}:
                raise Refusal(_("Two columns are named %s. Rename or remove one.") % quoted(header))
            taken += asked, header
            if delivery.tag and not columns.contact_field(columns.from_fields([field])[0]):
                raise Refusal(_("A block list gets only columns that identify its users."))


def _column(asked: str) -> list[str]:
    column: Wanted = tasks.referred(columns.named, asked)
    if isinstance(column, MeasureColumn) and ADDRESS.search(asked):  # No erasure would reach it.
        raise Refusal(_("A delivery's column cannot name an e-mail address."))
    return [asked, column.name, columns.field_of(column)]


def _choose_place(delivery: Delivery, settings: DeliverySettings) -> None:
    delivery.path, delivery.format = (settings.path or "").strip(), settings.format or ""
    kind, offered = delivery.connection.kind, formats.writable()
    if kind == registry.WEBHOOK:
        if delivery.path or delivery.format:
            raise Refusal(_("A webhook has no path and no format."), field="path")
        return
    if delivery.format and (delivery.format not in offered or kind == registry.REDIS):
        cause = _("A file's format is one of: %s. A Redis key has none.")
        raise Refusal(cause % listing(offered), field="format")
    format = format_of(delivery)
    assert format
    if kind == registry.REDIS and delivery.send != Send.ALL:
        raise Refusal(_("A Redis key holds everyone, so it needs send = all."), field="send")
    if not format.has_columns and (
        delivery.columns or delivery.variants or delivery.send == Send.CHANGES
    ):
        cause = _("The %s format holds IDs only, so no columns, variants or changes.")
        raise Refusal(cause % format.name, field="format")
    stem = re.sub(r"[^\w-]+", "-", delivery.name)[:50]
    delivery.path = delivery.path or (
        stem if kind == registry.REDIS else f"{stem}-{{run}}.{format.extension}"
    )
    with beside("path"):
        if re.search("[{}]", paths.clean(path_for(delivery, 1, timezone.now()))):
            raise Refusal(_("In braces, a path takes only {date} and {run}."))
        if "{run}" not in delivery.path and delivery.send != Send.ALL:
            raise Refusal(_("The path needs {run}, or a run would replace a file that is unread."))
        same = Delivery.objects.filter(connection=delivery.connection, path=delivery.path)
        if other := same.exclude(pk=delivery.pk).first():
            raise Conflict(_("The delivery %s has that path. Choose another.") % quoted(other.name))


def format_of(delivery: Delivery) -> Format | None:
    if delivery.connection.kind == registry.WEBHOOK:
        return None
    if delivery.connection.kind == registry.REDIS:
        return import_string(_REDIS_FORMAT)
    return formats.writable().get(delivery.format) or formats.for_name(delivery.path)


def path_for(delivery: Delivery, number: int | None, at: datetime | None) -> str:
    day = timezone.localdate(at, days.zone())
    return delivery.path.replace("{date}", str(day)).replace("{run}", str(number))


def owner_of(delivery: Delivery) -> Actor:
    """Refuses if they may no longer take these users out."""
    right, owner = Right.ADMIN if delivery.tag_id else Right.EXPORT, Actor.at_shell()
    if holder := delivery.account or delivery.token:
        owner = Actor(delivery.owner, holder.role, Via.RUN, holder.may_export)
        gone = not holder.is_active if isinstance(holder, Account) else holder.revoked_at
        if gone or not owner.can(right):
            cause = _("Its owner, %s, may no longer export. Whoever saves it next takes it over.")
            raise Forbidden(cause % quoted(delivery.owner))
    return replace(owner, name=delivery.owner, via=Via.RUN)


def delete(actor: Actor, delivery: Delivery) -> None:
    """Its occurrences stay, so caps still count them."""
    actor.require(Right.ADMIN if delivery.tag_id else Right.EXPORT)
    with writing():
        for run in delivery.runs.filter(owes=True):
            ledger.give_up(run)
        ledger.forget(delivery)
        if Delivery.objects.filter(pk=delivery.pk).delete()[0]:
            audit.record(actor, "delivery_deleted", name=delivery.name)


def values_of(property: str) -> Iterator[str]:
    """Those that the saved deliveries give this property of their occurrences."""
    for each in Delivery.objects.select_related("channel"):
        values = {
            own_events.DELIVERY: [each.key],
            own_events.CHANNEL: [each.channel_key],
            own_events.VARIANT: [name_key(name) for name, _weight in each.variants],
        }
        yield from values.get(property, ())
