"""What a gift to an audience is expected to cost."""

import re
from decimal import Context, Decimal

from django.utils.translation import gettext as _

from core.errors import Refusal
from tags.query.values import plain

_AMOUNT = re.compile(r"[0-9]{1,18}(\.[0-9]{0,9})?|\.[0-9]{1,9}")
_EXACT = Context(prec=80)


def estimate(users: int, take_up: str, unit_cost: str) -> tuple[Decimal, Decimal]:
    """How many gifts are taken, and their cost, unrounded. `take_up` is a percentage."""
    percent, cost = _amount(take_up.removesuffix("%")), _amount(unit_cost)
    if percent is None or percent > 100:
        raise Refusal(_("Take-up is a percentage from 0 to 100, such as 12.5."))
    if cost is None:
        raise Refusal(_("Write the cost of one gift like 5 or 0.75."))
    gifts = _EXACT.divide(_EXACT.multiply(percent, users), 100)
    total = _EXACT.multiply(gifts, cost).normalize(_EXACT)
    if total.as_tuple().exponent == -1:  # Money reads 7.50, not 7.5.
        total = _EXACT.quantize(total, Decimal("0.01"))
    return gifts.normalize(_EXACT), total


def _amount(text: str) -> Decimal | None:
    return Decimal(plain(text)) if _AMOUNT.fullmatch(plain(text)) else None
