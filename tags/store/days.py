"""The time zone in which events are cut into days."""

from datetime import date
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from core.database import execute, execute_in
from core.errors import Refusal
from tags.models import Installation
from tags.store.lock import assert_writing


def zone() -> ZoneInfo:
    # Plain SQL here and below, since every event comes this way.
    [(fixed, chosen)] = execute("SELECT event_zone, time_zone FROM tags_installation")
    return Installation(key="", event_zone=fixed, time_zone=chosen).zone


def today() -> date:
    return timezone.localdate(timezone=zone())


def note_arrival(events: list[int]) -> None:
    """The first event to arrive fixes the time zone."""
    assert_writing()
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    execute_in("UPDATE tags_target SET arrived_at = %s WHERE id IN ({})", events, now)
    if execute("SELECT 1 FROM tags_installation WHERE event_zone = ''"):
        Installation.objects.update(event_zone=zone().key)


def check_zone(installation: Installation) -> None:
    wanted, fixed = settings.BITSIFT_TIME_ZONE, installation.event_zone
    if wanted and fixed and wanted != fixed:
        raise Refusal(
            _(
                "BITSIFT_TIME_ZONE is %(wanted)s, but the stored events were cut into days in"
                " %(fixed)s, and their days cannot be changed. Set it to %(fixed)s."
            )
            % {"wanted": wanted, "fixed": fixed}
        )
