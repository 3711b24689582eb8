"""Number and date attributes' values, to and from the billionths in which they are stored."""

import re
from contextlib import suppress
from datetime import date
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.bitmaps.planes import DECIMALS, UNIT
from tags.models import Holds
from tags.query.ranges import EPOCH

MAX_DIGITS = 18
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_ROUNDING = Context(prec=MAX_DIGITS + DECIMALS, rounding=ROUND_HALF_UP)


def of_number(number: Decimal | int) -> int:
    """Decimals past the ninth are rounded."""
    try:
        rounded = _ROUNDING.quantize(Decimal(number), Decimal(1).scaleb(-DECIMALS))
    except InvalidOperation:
        raise Refusal(
            _("The number %(number)s has more than %(limit)s digits. Keep it as a choice.")
            % {"number": quoted(str(number)), "limit": MAX_DIGITS}
        ) from None
    return int(rounded.scaleb(DECIMALS, _ROUNDING))


def of_date(day: date) -> int:
    return (day.toordinal() - EPOCH) * UNIT


def read(holds: str, text: str) -> int:
    """As the API and forms take them. Files have many more spellings."""
    text = text.strip()
    if holds == Holds.NUMBER:
        if _NUMBER.fullmatch(text):
            return of_number(Decimal(text))
        raise Refusal(_("%s is not a number. Write it like 1250 or -0.75.") % quoted(text))
    with suppress(ValueError):
        return of_date(date.fromisoformat(text))
    raise Refusal(_("%s is not a date. Write it like 2024-03-01.") % quoted(text))


def shown(holds: str, billionths: int) -> str:
    if holds == Holds.DATE:
        return date.fromordinal(EPOCH + billionths // UNIT).isoformat()
    whole, fraction = divmod(abs(billionths), UNIT)
    return f"{'-' * (billionths < 0)}{whole}.{fraction:0{DECIMALS}}".rstrip("0").rstrip(".")
