"""Reads one message, wherever its client puts each field. It touches no database."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from core.errors import Refusal
from tags.events.recording import clean_key
from tags.store.ids import clean_id
from tags.store.names import clean_event
from tags.tracking.fates import Fate

OTHER_TYPES = ("page", "screen", "group", "alias")
_NOBODY = ("", "null", "undefined", "None")  # As programs print a missing ID.
_CLOCK_TOLERANCE = timedelta(minutes=1)

Fields = Mapping[str, Any]


class Track(NamedTuple):
    user: str
    at: datetime | date
    key: str | None
    event: str
    properties: Fields


class Identify(NamedTuple):
    user: str  # Empty without one.
    at: datetime
    key: str | None
    traits: Fields


class Skipped(Exception):
    def __init__(self, fate: Fate, subject: str = "") -> None:
        self.fate, self.subject = fate, subject


def read(message: Any, batch: Fields, usual_type: str, arrived: datetime) -> Track | Identify:
    """Its own `type` decides, since a webhook sends every type to one address."""
    if not isinstance(message, dict):
        raise Skipped(Fate.MALFORMED)
    kind = str(message.get("type") or message.get("action") or usual_type).lower()
    if kind == "track":
        return _track(message, batch, arrived)
    if kind == "identify":
        return _identify(message, batch, arrived)
    if kind == "delete":
        raise Skipped(Fate.DELETION)
    raise Skipped(Fate.OTHER_TYPE, kind if kind in OTHER_TYPES else "")


def _track(message: Fields, batch: Fields, arrived: datetime) -> Track:
    if not (user := _user(message)):
        raise Skipped(Fate.ANONYMOUS)
    event = _cleaned(clean_event, message.get("event"), Fate.BAD_EVENT)
    given = _given(message.get("messageId"))
    key = _cleaned(clean_key, given, Fate.BAD_KEY) if given else None
    properties = _object(message.get("properties"))
    return Track(user, _time(message, batch, arrived), key, event, properties)


def _identify(message: Fields, batch: Fields, arrived: datetime) -> Identify:
    """Its time only puts it in order, so a bad one must not cost an opt-out."""
    at = arrived
    with suppress(Skipped):
        at = min(as_moment(_time(message, batch, arrived)), arrived)
    traits: dict[str, Any] = {}
    for holder in (batch, message):  # RudderStack's clients send them only there.
        if isinstance(context := holder.get("context"), dict):
            traits |= found if isinstance(found := context.get("traits"), dict) else {}
    traits |= _object(message.get("traits"))
    return Identify(_user(message), at, str(message.get("messageId") or "") or None, traits)


def _given(value: Any) -> str | None:
    """A text or a whole number, which Java may write as 12.0. None for anything else."""
    if isinstance(value, Decimal) and 0 <= value.adjusted() < 15 and not value % 1:
        return str(int(value))
    return str(value).strip() if type(value) in (str, int) else None


def _user(message: Fields) -> str:
    if (raw := message.get("userId")) is None or _given(raw) in _NOBODY:
        return ""
    return _cleaned(clean_id, raw, Fate.BAD_USER)


def _cleaned(clean: Any, raw: Any, otherwise: Fate) -> str:
    try:
        return clean(_given(raw) or "")
    except Refusal:
        raise Skipped(otherwise) from None


def _object(value: Any) -> Fields:
    if value and not isinstance(value, dict):  # PHP writes an empty one as [].
        raise Skipped(Fate.MALFORMED)
    return value or {}


def _time(message: Fields, batch: Fields, arrived: datetime) -> datetime | date:
    """Only a clock that is ahead is corrected. One that is behind looks just like a retry."""
    fields = map(message.get, ("timestamp", "originalTimestamp", "receivedAt"))
    if not (given := next(filter(None, fields), None)):
        return arrived
    if (at := parse_time(given)) is None:
        raise Skipped(Fate.BAD_TIME)
    if not isinstance(at, datetime):
        return at
    at = as_moment(at)
    if at > arrived + _CLOCK_TOLERANCE:
        sent = parse_time(batch.get("sentAt") or message.get("sentAt"))
        if sent and (ahead := as_moment(sent) - arrived) > _CLOCK_TOLERANCE:
            with suppress(OverflowError):
                return at - ahead
    return at


def parse_time(value: Any) -> datetime | date | None:
    with suppress(TypeError, ValueError):
        return date.fromisoformat(value)
    with suppress(TypeError, ValueError):
        if 1 < (time := datetime.fromisoformat(value)).year < 9999:  # Room for any offset.
            return time
    return None


def as_moment(at: datetime | date) -> datetime:
    """The protocol takes a time without an offset for UTC."""
    exact = at if isinstance(at, datetime) else datetime(at.year, at.month, at.day)
    return exact if exact.tzinfo else exact.replace(tzinfo=UTC)
