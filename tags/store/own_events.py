"""The events in which deliveries record whom they sent, and whom they held out."""

from tags.attribute_types import TEXT
from tags.models import Event, Kind, Property
from tags.models.catalogue import OWN_EVENTS

DELIVERY, CHANNEL, VARIANT = PROPERTIES = "delivery", "channel", "variant"


def ensure() -> dict[str, int]:
    """Their numbers, by name. A migration makes them, and this does after "Start empty"."""
    found: dict = dict(Event.objects.filter(key__in=OWN_EVENTS).values_list("key", "pk"))
    for name in (name for name in OWN_EVENTS if name not in found):
        found[name] = Event.objects.create(kind=Kind.EVENT, name=name, key=name).pk
        for key in PROPERTIES:
            Property.objects.create(event_id=found[name], name=key, key=key, holds=TEXT.name)
    return found
