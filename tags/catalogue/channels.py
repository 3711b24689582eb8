"""Channels, such as e-mail and SMS. Each has its own opt-outs, and may cap its messages."""

from django.utils.translation import gettext as _
from rapidfuzz import fuzz, process

from accounts import audit
from accounts.roles import Actor, Right
from core import stored_data
from core.errors import Conflict, NotFound, Refusal, quoted
from tags.models import Channel
from tags.query.names import name_key
from tags.store.lock import writing
from tags.store.names import clean_name

_USUAL = ("email", "sms", "push")
_ALIKE = 70  # Of 100. "e-mail" and "emial" are, and "mms" is not like "sms".


def offered() -> list[str]:
    names = dict(zip(_USUAL, _USUAL, strict=True)) | dict(
        Channel.objects.values_list("key", "name")
    )
    return list(names.values())


def key_of(name: str) -> str:
    """A misspelt channel would escape the opt-outs of the one that was meant, so it is refused."""
    key, known = name_key(clean_name(name)), dict(Channel.objects.values_list("key", "name"))
    near = process.extractOne(key, list(known), scorer=fuzz.ratio, score_cutoff=_ALIKE)
    if near and key not in known:
        cause = _(
            "There is no channel %(name)s, but there is %(near)s. If they differ, an admin must add"
            " the new one first."
        )
        details = {"name": quoted(name), "near": quoted(known[near[0]])}
        raise Refusal(cause % details, field="channel")
    return key


def named(name: str) -> Channel:
    """Made if it is new."""
    return Channel.objects.get_or_create(key=key_of(name), defaults={"name": name.strip()})[0]


def existing(name: str) -> Channel:
    if found := Channel.objects.filter(key=name_key(clean_name(name))).first():
        return found
    raise NotFound(_("There is no channel %s.") % quoted(name))


def put(actor: Actor, name: str, cap: int | None, days: int) -> Channel:
    actor.require(Right.ADMIN)
    fields = {"name": (name := clean_name(name)), "cap": cap, "days": days}
    with writing():
        audit.record(actor, "channel_saved", **fields | {"cap": "∞" if cap is None else cap})
        return Channel.objects.update_or_create(key=name_key(name), defaults=fields)[0]


def delete(actor: Actor, channel: Channel) -> None:
    actor.require(Right.ADMIN)
    with writing():
        if tag := channel.tags.exclude(key=None).first():
            cause = _("The tag %s suppresses on this channel. Change that first.")
            raise Conflict(cause % quoted(tag.name))
        for kind in stored_data.kinds():
            kind.refuse_deletion(channel)
        Channel.objects.filter(pk=channel.pk).delete()
        audit.record(actor, "channel_deleted", name=channel.name)
