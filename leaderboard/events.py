"""Reading one room event as a caller sent it. Fields that mean nothing here are ignored."""

from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from leaderboard import times
from leaderboard.models import MAX_CONTRIBUTION
from tags.store.ids import NOT_TEXT, clean_id

ENTER, LEAVE, GIFT, REFUND = TYPES = ("enter", "leave", "gift", "refund")
MAX_NAME = 100
_TOO_LATE = times.milliseconds(datetime(9999, 1, 1, tzinfo=UTC))  # Any zone can show the rest.


class Event(NamedTuple):
    type: str
    user: str = ""
    at: int = times.NEVER
    name: str = ""
    gift: str = ""
    amount: int = 0


def read(raw: Any, zone: tzinfo, now: int) -> Event:
    if not isinstance(raw, dict):
        raise Refusal(_("An event is an object with a “type”."))
    kind = raw.get("type")
    if kind not in TYPES:
        raise Refusal(_("“type” must be enter, leave, gift or refund."))
    if kind == REFUND:
        return Event(REFUND, gift=_id(raw, "gift"))
    user, at, name = _id(raw, "user"), raw.get("at"), _name(raw.get("name"))
    if kind == GIFT:
        at = now if at is None else _time(at, zone)
        return Event(GIFT, user, at, name, _id(raw, "id"), _amount(raw.get("amount")))
    if at is None:
        raise Refusal(_("Enter and leave need “at”, so that a retry changes nothing."))
    return Event(kind, user, _time(at, zone), name)


def _id(raw: dict[str, Any], field: str) -> str:
    value = raw.get(field)
    if type(value) is not str and type(value) is not int:
        raise Refusal(_("“%s” is needed, as a string or a whole number.") % field)
    try:
        return clean_id(value)
    except Refusal as refusal:
        raise Refusal(f"{field}: {refusal}") from None


def _amount(value: Any) -> int:
    if type(value) is not int or not 1 <= value <= MAX_CONTRIBUTION:
        raise Refusal(_("“amount” must be a whole number from 1 to %s.") % f"{MAX_CONTRIBUTION:,}")
    return value


def _time(value: Any, zone: tzinfo) -> int:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise Refusal(
            _("“at” is %s. Write a time such as 2024-03-01T12:00:00.000Z.") % quoted(str(value))
        ) from None
    at = times.milliseconds(moment if moment.tzinfo else moment.replace(tzinfo=zone))
    if not 0 <= at < _TOO_LATE:
        raise Refusal(_("“at” is %s. Use a time from 1970 to 9998.") % quoted(value))
    return at


def _name(value: Any) -> str:
    """A name is decoration, so an untidy one is tidied rather than cost a gift."""
    if value is None:
        return ""
    if type(value) not in (str, int):
        raise Refusal(_("“name” must be a string."))
    return NOT_TEXT.sub(" ", str(value).strip()[:MAX_NAME]).strip()
