"""The time zone in which events are cut into days."""

from datetime import date

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from config.errors import Refusal
from tags.models import Installation, Target


def today() -> date:
    return timezone.localdate(timezone=Installation.get().zone)


def note_arrival(events: list[int]) -> None:
    """Call while `writing` these events. The first one fixes the time zone."""
    Target.objects.filter(pk__in=events).update(arrived_at=timezone.now())
    if not (installation := Installation.get()).event_zone:
        Installation.objects.update(event_zone=installation.zone.key)


def check_zone(installation: Installation) -> None:
    wanted, fixed = settings.BITSIFT_TIME_ZONE, installation.event_zone
    if wanted and fixed and wanted != fixed:
        raise Refusal(
            _(
                "BITSIFT_TIME_ZONE is %(wanted)s, but the stored events were cut into days in"
                " %(fixed)s, and keep no time of day to cut them again. Set it to %(fixed)s."
            )
            % {"wanted": wanted, "fixed": fixed}
        )
