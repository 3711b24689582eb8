"""The name of the machine's time zone."""

import os
import time
import zoneinfo
from contextlib import suppress
from datetime import datetime, timedelta

import tzlocal

_NO_ZONE = (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError)
_WEEK = 7 * 24 * 3600


def name() -> str:
    """Call before Django has loaded its settings, which overwrites TZ.

    The clock has the last word. With `TZ=CST-8`, or with /etc/localtime mounted into a container,
    the configuration names no zone or the wrong one, and one that keeps the same time is found.
    """
    with suppress(*_NO_ZONE):
        return _usual(zoneinfo.ZoneInfo(os.environ.get("TZ", "").removeprefix(":")).key)
    named = "UTC"
    with suppress(*_NO_ZONE):
        named = _usual(zoneinfo.ZoneInfo(tzlocal.get_localzone_name() or named).key)
    if not _weeks_wrong(named):
        return named
    others = sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)
    fixed = [zone for zone in others if zone.startswith("Etc/GMT")]
    return min([named, "UTC", *fixed, *others], key=_weeks_wrong)


def _usual(key: str) -> str:
    return "UTC" if key == "Etc/UTC" else key


def _weeks_wrong(key: str) -> int:
    """In how many weeks of the past year that zone and the machine's clock differ."""
    zone, now = zoneinfo.ZoneInfo(key), time.time()
    return sum(
        datetime.fromtimestamp(at, zone).utcoffset()
        != timedelta(seconds=time.localtime(at).tm_gmtoff)
        for at in (now - week * _WEEK for week in range(53))
    )
