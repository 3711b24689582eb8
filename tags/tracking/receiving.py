"""Taking requests of messages. Each message is judged alone, and a request is written whole."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from accounts.roles import Actor
from core.database import batches
from tags.bitmaps.bitmap import Bitmap
from tags.events import recording
from tags.models import Change, Tombstone
from tags.store import ids, tombstones
from tags.store.lock import assert_writing
from tags.store.upkeep import oldest_undoable
from tags.tracking import fates, messages, tracks
from tags.tracking.fates import Fate, Tally
from tags.tracking.messages import Fields, Identify, Track
from tags.tracking.traits import Traits

_EVENTS_AT_ONCE = 500


class Request(NamedTuple):
    token: int
    actor: Actor
    arrived: datetime
    messages: list[Track | Identify]
    unread: Tally


def read(
    token: int, actor: Actor, arrived: datetime, given: Sequence[Any], batch: Fields, usual: str
) -> Request:
    """It needs no lock. `usual` is the type of a message that names none."""
    request = Request(token, actor, arrived, [], Tally())
    for message in given:
        try:
            request.messages.append(messages.read(message, batch, usual, arrived))
        except messages.Skipped as skipped:
            request.unread.add(skipped.fate, skipped.subject)
    return request


def write_each(requests: Sequence[Request]) -> list[Tally]:
    """As one after the other. It changes nothing but the database, so it can be tried again."""
    assert_writing()
    sifter, tallies, sent = tracks.Sifter(), [], []
    by_token: dict[int, Tally] = defaultdict(Tally)
    erased = _erased({each.user for request in requests for each in request.messages} - {""})
    for token, actor, arrived, given, unread in requests:
        tallies.append(tally := Tally(unread))
        living, gone = list[Track | Identify](), list[Track | Identify]()
        for each in given:
            since = erased.get(each.user)
            is_gone = since and min(messages.as_moment(each.at), arrived) <= since
            (gone if is_gone else living).append(each)
        tally.add(Fate.ERASED, count=len(gone))
        if late := [each for each in gone if isinstance(each, Identify)]:
            Traits(late, Tally()).suppress_erased(actor, arrived)
        if identifying := [each for each in living if isinstance(each, Identify)]:
            Traits(identifying, tally, known_names=actor.known_names).apply(actor, arrived)
        tracked = [each for each in living if isinstance(each, Track)]
        by_event = sifter.by_event(
            tracks.known(tracked, tally) if actor.known_names else tracked, tally
        )
        sent += [recording.Batch(actor, event, some, arrived) for event, some in by_event.items()]
        by_token[token].update(tally)
    for some in batches(sent, _EVENTS_AT_ONCE):
        recording.record_each(some)
    fates.keep(by_token)
    return tallies


def _erased(users: Collection[str]) -> dict[str, datetime]:
    """When each of them who has not come back was erased. Only a later message brings them back."""
    if not Tombstone.objects.exists():
        return {}
    positions = ids.find_or_former(texts := list(users))
    digests = tombstones.among(Bitmap.of(positions[positions != ids.UNKNOWN]))
    stones = Tombstone.objects.filter(digest__in=digests.values()).values_list("digest", "change")
    changes = {bytes(digest): change for digest, change in stones}
    moments = dict(Change.objects.filter(pk__in=changes.values()).values_list("pk", "at"))
    return {
        text: moments.get(changes[bytes(digests[position])], oldest_undoable())
        for text, position in zip(texts, positions.tolist(), strict=True)
        if position in digests
    }
