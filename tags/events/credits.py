"""Crediting a day from a dialog, which may be out of date or be sent twice."""

from datetime import date

from accounts.roles import Actor
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import targets
from tags.catalogue.tagging import Impact
from tags.events import occurrences, timeline
from tags.models import Target
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences
from tags.store.drafts import Draft
from tags.store.lock import writing
from tags.users import records


def impact(event: Target, day: date, audience: Query) -> Impact:
    occurrences.refuse_future(day)
    present = tree.both(audience, functions.Did(event.name, timeline.window(day, day)))
    everyone, unchanged = audiences.count_each([audience, present]).counts
    return Impact(everyone - unchanged, unchanged)


def to_audience(actor: Actor, event: Target, day: date, audience: Query) -> int:
    """How many gained the day. A repeat records nothing, so that one undo takes the day back."""
    if not impact(event, day, audience).changed:
        return 0
    users, text = audiences.members(audience), to_text(audience)
    return _credit(actor, targets.current(event), day, users, "day_credited_to_all", query=text)


def to_user(actor: Actor, event: Target, day: date, user_id: str) -> int:
    with writing():
        event = targets.current(event)
        if day in occurrences.attendance(event, user_id):
            return 0
        users = Bitmap.of([records.position_of(user_id)])
        return _credit(actor, event, day, users, "day_credited", user=user_id)


def _credit(actor: Actor, event: Target, day: date, users: Bitmap, action: str, **more: str) -> int:
    occurrences.refuse_future(day)
    draft = Draft()
    draft.happened(event.name, occurrences.day_number(day), users)
    outcome = changes.apply(draft, actor, action, name=event.name, day=str(day), **more)
    return outcome.effects[0].added
