"""Recording that a delivery sent some users, or held them out. It cannot be undone."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tags import changes
from tags.bitmaps import rows
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.events.recording import MOST_APPENDED, moment
from tags.models import Kind
from tags.store import days, own_occurrences, tail, tombstones
from tags.store.drafts import Assignment, Draft
from tags.store.lock import writing


class Sending(NamedTuple):
    event: str
    users: Bitmap
    at: datetime  # Also when these were known not to be erased.
    properties: Callable[[Integers], Mapping[str, pa.Array]]  # For some of the users.


def recording(sending: Sending) -> AbstractContextManager[object]:
    """The block runs in the transaction that records it. Many users are prepared before that."""
    day, at, _timed = moment(sending.at, days.zone())
    if len(sending.users) <= MOST_APPENDED:
        return _appending(sending, day, at)
    draft = Draft(permanent=True, began=sending.at)
    draft.assignments[Kind.EVENT, sending.event] = Assignment(sending.event)
    for number, bits in sending.users.chunks.items():
        count = len(positions := positions_of(number, bits))
        timed, properties = np.ones(count, np.bool_), sending.properties(positions)
        table = rows.new_table(np.full(count, at), timed, None, properties)
        draft.occurred(sending.event, positions, np.full(count, day), table)
    return changes.applying_for_good(draft)


@contextmanager
def _appending(sending: Sending, day: int, at: int) -> Iterator[None]:
    with writing():
        users = sending.users - tombstones.erased_since(sending.at, sending.users.chunks)
        if users:
            held = pa.table(sending.properties(positions := users.positions())).to_pylist()
            pairs = zip(positions.tolist(), held, strict=True)
            sent = [tail.Sent(position, at, True, None, each) for position, each in pairs]
            own_occurrences.add(sending.event, {day: sent})
        yield
