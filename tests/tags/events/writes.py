"""Writing occurrences straight to the store. Each is a `recording.Occurrence`."""

import numpy as np

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.events import recording
from tags.models import Kind
from tags.query.names import name_key
from tags.store import days, ids, names, properties, tail
from tags.store.drafts import Draft
from tests.helpers import ADMIN


def send(event, *occurrences):
    """As an application would."""
    return recording.record(ADMIN, event, occurrences)


def log_draft(event, *occurrences, key_name=""):
    stored = names.find_targets(Kind.EVENT, [name_key(event)]).get(name_key(event))
    reader, draft = properties.Reader(event, stored), Draft()
    positions = ids.assign([each.user for each in occurrences])
    moments = [recording.moment(each.at, days.zone()) for each in occurrences]
    sent = [
        tail.Sent(0, at, timed, each.key, reader.read(each.properties))
        for each, (_day, at, timed) in zip(occurrences, moments, strict=True)
    ]
    draft.name_users(Bitmap.of(positions))
    draft.occurred(event, positions, np.array([each[0] for each in moments]), tail.as_table(sent))
    assignment = draft.assignment(Kind.EVENT, event)
    assignment.properties, assignment.key_name = reader.declared, key_name
    return draft


def load(event, *occurrences, key_name=""):
    """As an import would. Returns its outcome."""
    draft = log_draft(event, *occurrences, key_name=key_name)
    return changes.apply(draft, ADMIN, "imported", name="log.csv")
