"""When a source or a delivery runs: cron, in the installation's time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils import timezone
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.store import days

HOURLY, DAILY, WORKDAYS, WEEKLY, MONTHLY = "hourly", "daily", "workdays", "weekly", "monthly"
_PLAIN = {
    HOURLY: "{minute} * * * *",
    DAILY: "{minute} {hour} * * *",
    WORKDAYS: "{minute} {hour} * * 1-5",
    WEEKLY: "{minute} {hour} * * {weekday}",
    MONTHLY: "{minute} {hour} 1 * *",
}


def clean(cron: str) -> str:
    cron = " ".join(cron.split())
    try:
        if not cron or (
            cron.count(" ") == 4 and len(cron) <= 200 and next_after(cron, timezone.now())
        ):
            return cron
    except (CronSimError, ValueError):
        pass
    cause = _("%s is no schedule that ever comes. Write five cron fields, as in 30 6 * * 1-5.")
    raise Refusal(cause % quoted(cron), field="schedule")


def times_after(cron: str, moment: datetime, zone: ZoneInfo) -> Iterator[datetime]:
    """A time of day that a clock change skips comes right after it. A repeated one comes once."""
    times = (each.astimezone(UTC) for each in CronSim(cron, moment.astimezone(zone)))
    return (each for each in times if each > moment.astimezone(UTC))


def next_after(cron: str, moment: datetime) -> datetime | None:
    return next(times_after(cron, moment, days.zone()), None) if cron else None


def from_plain(repeat: str, hour: int, minute: int, weekday: int) -> str:
    """Sunday is 0."""
    return _PLAIN[repeat].format(hour=hour, minute=minute, weekday=weekday)


def as_plain(cron: str) -> tuple[str, int, int, int] | None:
    """What `from_plain` would make it of."""
    if not (found := re.fullmatch(r"(\d+) (\d+|\*) \S+ \S+ (([0-6])|\S+)", cron)):
        return None
    parts = int(found[2].replace("*", "0")), int(found[1]), int(found[4] or 1)
    return next(((repeat, *parts) for repeat in _PLAIN if from_plain(repeat, *parts) == cron), None)


def in_words(cron: str) -> str:
    if not (plain := as_plain(cron)):
        return _("On the cron schedule %s") % cron if cron else _("Only when asked")
    repeat, hour, minute, weekday = plain
    words = {
        HOURLY: _("Every hour, at minute %(minute)s"),
        DAILY: _("Every day at %(time)s"),
        WORKDAYS: _("Monday to Friday at %(time)s"),
        WEEKLY: _("Every %(day)s at %(time)s"),
        MONTHLY: _("On the first of each month at %(time)s"),
    }
    details = {
        "minute": minute,
        "time": f"{hour:02}:{minute:02}",
        "day": WEEKDAYS[(weekday - 1) % 7],
    }
    return words[repeat] % details
