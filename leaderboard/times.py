"""Rooms keep time as whole milliseconds since 1970, which every store orders alike."""

from datetime import UTC, datetime, timedelta, tzinfo

NEVER = -1  # Earlier than any event.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def now() -> int:
    return milliseconds(datetime.now(UTC))


def moment(at: int) -> datetime:
    return _EPOCH + at * _MILLISECOND


def iso(at: int, zone: tzinfo = UTC) -> str:
    return moment(at).astimezone(zone).isoformat(timespec="milliseconds").replace("+00:00", "Z")
