"""What operators do to a room. Each action is entered in the history, unless it changes nothing."""

import secrets
from contextlib import AbstractContextManager, closing
from itertools import islice

import numpy as np
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.errors import Conflict, NotFound, Refusal, quoted
from leaderboard import boards, postings, rooms, times
from leaderboard.boards import Board
from leaderboard.events import REFUND, Event
from leaderboard.ledger import Ledger
from leaderboard.models import Gift, Room, Standing
from leaderboard.ranking.base import View
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.models import Change
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store.drafts import Draft
from tags.store.effects import Outcome
from tags.store.ids import UNKNOWN
from tags.store.lock import writing
from tags.store.names import clean_name

MAX_TIMEOUT = 7 * 24 * 3600


def refund(actor: Actor, room: Room, gift: str) -> None:
    with rooms.editing(room) as room:
        if not Gift.objects.filter(room=room, key=gift).exclude(user_id="").exists():
            raise NotFound(_("This room has no gift %s.") % quoted(gift))
        ledger = Ledger(room, gifts=[gift])
        if not ledger.take(Event(REFUND, gift=gift)):
            raise Conflict(_("The gift %s is already refunded.") % quoted(gift))
        ledger.save()
        changes.record(actor, "gift_refunded", 1, room=room.key, gift=gift)


def set_hidden(actor: Actor, room: Room, user_id: str, hidden: bool) -> None:
    """A hidden viewer's events still count, so bringing them back loses nothing."""
    with rooms.editing(room) as room:
        if not Standing.objects.filter(room=room, user_id=user_id).exists():
            raise NotFound(_("%s has not been in this room.") % quoted(user_id))
        ledger = Ledger(room, [user_id])
        if ledger.viewer(user_id).hidden != hidden:
            ledger.set_hidden([user_id], hidden)
            ledger.save()
            action = "viewer_hidden" if hidden else "viewer_shown"
            changes.record(actor, action, 1, room=room.key, user=user_id)


def set_finalised(actor: Actor, room: Room, finalised: bool) -> None:
    rooms.settled(room)  # Most of that work is done before the lock is taken.
    with writing():
        room = rooms.settled(rooms.current(room.pk))
        if bool(room.finalised_at) != finalised:
            room.finalised_at = timezone.now() if finalised else None
            room.playing_until = times.NEVER
            room.save()
            changes.record(actor, "room_finalised" if finalised else "room_reopened", room=room.key)


def check_timeout(seconds: int) -> int:
    if not 0 <= seconds <= MAX_TIMEOUT:
        raise Refusal(_("A timeout is from 1 to %s seconds, or 0 for none.") % f"{MAX_TIMEOUT:,}")
    return seconds


def set_timeout(actor: Actor, room: Room, seconds: int) -> None:
    """0 turns it off, and those who had only timed out are online again."""
    check_timeout(seconds)
    with rooms.editing(room) as room:
        if room.timeout != seconds:
            room.timeout = seconds
            room.save()
            action = "room_timeout_set" if seconds else "room_timeout_off"
            changes.record(actor, action, room=room.key, seconds=seconds)
    rooms.settled(room)


def set_screen(actor: Actor, room: Room, shared: bool) -> None:
    """Sharing again keeps the link, which may be on air. After a revocation it makes a new one."""
    with writing():
        room = rooms.current(room.pk)
        if shared != bool(room.screen_key):
            room.screen_key = secrets.token_urlsafe(24) if shared else ""
            room.save()
            changes.record(actor, "screen_shared" if shared else "screen_revoked", room=room.key)


def delete(actor: Actor, room: Room) -> int:
    """Its gifts leave every board, and its key is free. Returns the change's number."""
    with rooms.editing(room) as room:
        postings.post_room(room, -1)
        room.deleted_at, room.playing_until = timezone.now(), times.NEVER
        room.save()
        return changes.record(actor, "room_deleted", room.viewers, room=room.key, pk=room.pk).pk


def bring_back(actor: Actor, change: Change) -> None:
    """Undoes `delete`."""
    room = Room.with_deleted.get(pk=change.details["pk"])
    if Room.objects.filter(key=room.key).exists():
        said = _("There is a new room %s. Delete that one first.")
        raise Conflict(said % quoted(room.key))
    room.deleted_at = None
    room.save()
    postings.post_room(room, 1)


def save_as_tag(
    actor: Actor, room: Room, tag: str, view: View, top: int | None, query: Query | None = None
) -> Outcome:
    board = boards.opened(room, view, query)
    return tag_top(actor, board, tag, top, "room_tagged", room=room.key)


def tag_top(
    actor: Actor,
    opening: AbstractContextManager[Board],
    tag: str,
    top: int | None,
    action: str,
    **details: str,
) -> Outcome:
    """Add the first `top` of a board, or all of it, to a tag. The tag is created if need be."""
    tag, draft = clean_name(tag), Draft()  # Begun first: whoever is erased meanwhile stays so.
    with opening as board, closing(board.positions()) as positions:
        found = np.fromiter(islice(positions, top), np.int64)
    users = Bitmap.of(found[found != UNKNOWN])
    draft.name_users(users)
    draft.tag(tag, add=users)
    text = "" if board.query is None else to_text(board.query)
    return changes.apply(draft, actor, action, name=tag, query=text, **details)
