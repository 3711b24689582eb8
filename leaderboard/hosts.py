"""A room's host. Changing it moves the room's gifts from one host's boards to the other's."""

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.errors import Conflict, Refusal, quoted
from leaderboard import postings, rooms
from leaderboard.models import Room
from tags import changes
from tags.models import Change
from tags.store.ids import clean_id
from tags.store.lock import writing


def clean(raw: str | int | None) -> str:
    """Empty for none."""
    if raw is None or not str(raw).strip():
        return ""
    try:
        return clean_id(raw)
    except Refusal:
        said = _("A host is 1 to 255 characters, none of them a control character.")
        raise Refusal(said) from None


def follow(actor: Actor | None, room: Room, host: str) -> None:
    """As a batch says. One that names an earlier host is late, or has not heard of the change."""
    if host != room.host and host not in room.former_hosts:
        _move(actor if room.host else None, room, host)


def correct(actor: Actor, room: Room, host: str) -> None:
    """Also of a finalised room, since it changes none of that room's ranks."""
    with writing():
        if (room := rooms.current(room.pk)).host != host:
            _move(actor, room, host)


def revert(actor: Actor, change: Change) -> None:
    details = change.details
    if not (room := Room.objects.filter(pk=details["pk"], host=details["host"]).first()):
        said = _("%s has been changed or deleted since. Edit it on its page.")
        raise Conflict(said % quoted(details["room"]))
    _move(None, room, details["was"])


def _move(actor: Actor | None, room: Room, host: str) -> None:
    """With an actor, it is entered in the history."""
    was = room.host
    postings.post_room(room, -1)
    room.host, room.former_hosts = host, sorted({*room.former_hosts, was} - {"", host})
    room.save()
    postings.post_room(room, 1)
    if actor:
        action = "room_host_set" if host else "room_host_removed"
        changes.record(actor, action, room=room.key, pk=room.pk, host=host, was=was)
