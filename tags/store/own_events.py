"""The events that Bitsift writes itself: whom deliveries sent or held out, and rooms' gifts."""

from tags.attribute_types import NUMBER, TEXT
from tags.models import Event, Kind, Property
from tags.models.catalogue import HELD_OUT, OWN_EVENTS, SENT
from tags.query.names import GIFT
from tags.store import names

DELIVERY, CHANNEL, VARIANT = "delivery", "channel", "variant"
AMOUNT, ROOM, HOST = "amount", "room", "host"
_OF_DELIVERIES = dict.fromkeys([DELIVERY, CHANNEL, VARIANT], TEXT.name)
_PROPERTIES = {
    SENT: _OF_DELIVERIES,
    HELD_OUT: _OF_DELIVERIES,
    GIFT: {AMOUNT: NUMBER.name, ROOM: TEXT.name, HOST: TEXT.name},
}


def ensure() -> dict[str, int]:
    """Their numbers, by name. Migrations make them, and this does after "Start empty"."""
    found = names.find_targets(Kind.EVENT, OWN_EVENTS)
    for name in (name for name in OWN_EVENTS if name not in found):
        found[name] = Event.objects.create(kind=Kind.EVENT, name=name, key=name).pk
        for key, holds in _PROPERTIES[name].items():
            Property.objects.create(event_id=found[name], name=key, key=key, holds=holds)
    return found
