"""Numbers, exact to nine decimals."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from typing import Any

import numpy as np
from django.utils.translation import gettext_lazy as _
from numpy.typing import NDArray

from core.errors import Refusal, quoted
from tags.attribute_types.base import AttributeType, OrderedType, Texts
from tags.bitmaps.planes import DECIMALS, UNIT, Numbers
from tags.query import ranges

MAX_DIGITS = 18
# What a number would lose: a leading zero, or the plus of an international phone number.
LOSES_A_SIGN = r"^(\+|\(?0[\d) -])"
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_PLAIN = r"^(?P<minus>-?)(?P<whole>0|[1-9]\d{0,17})(?:\.(?P<decimals>\d{1,9}))?$"
_ROUNDING = Context(prec=MAX_DIGITS + DECIMALS, rounding=ROUND_HALF_UP)


class NumberType(OrderedType):
    name, label = "number", _("number")
    hint = _("Can be compared, such as at least 18")
    widget, scale = "number", ranges.Numbers()
    outline = r"^\W*[\d.]+([eE][+-]?\d+)?\W*$"

    def read(self, text: str) -> int:
        """Decimals past the ninth are rounded."""
        if not _NUMBER.fullmatch(text := text.strip()):
            raise Refusal(_("%s is not a number. Write it like 1250 or -0.75.") % quoted(text))
        try:
            rounded = _ROUNDING.quantize(Decimal(text), Decimal(1).scaleb(-DECIMALS))
        except InvalidOperation:
            raise Refusal(
                _("The number %(number)s has more than %(limit)s digits. Keep it as a choice.")
                % {"number": quoted(str(Decimal(text))), "limit": MAX_DIGITS}
            ) from None
        return int(rounded.scaleb(DECIMALS, _ROUNDING))

    def read_plain(self, texts: Texts) -> tuple[NDArray[np.bool_], Numbers]:
        """Which of many are written just as `show` might, and their numbers."""
        import pyarrow.compute as pc  # Late, since every command's start would pay for it.

        found = pc.extract_regex(texts, _PLAIN)
        minus, whole, decimals = found.drop_null().flatten()
        padded = pc.ascii_rpad(decimals, DECIMALS, "0")
        whole, fraction = (pc.cast(digits, "int64").to_numpy() for digits in (whole, padded))
        negative = (pc.binary_length(minus).to_numpy() > 0) & (whole + fraction > 0)
        return found.is_valid().to_numpy(zero_copy_only=False), Numbers(negative, whole, fraction)

    def show(self, value: int) -> str:
        whole, fraction = divmod(abs(value), UNIT)
        return f"{'-' * (value < 0)}{whole}.{fraction:0{DECIMALS}}".rstrip("0").rstrip(".")

    def show_all(self, numbers: Numbers) -> Texts:
        import pyarrow.compute as pc  # Late, since every command's start would pay for it.

        whole, fraction = (pc.cast(n, "string") for n in (numbers.whole, numbers.fraction))
        decimals = pc.binary_join_element_wise(".", pc.ascii_lpad(fraction, DECIMALS, "0"), "")
        sign = pc.if_else(numbers.negative, "-", "")
        return pc.binary_join_element_wise(sign, whole, pc.ascii_rtrim(decimals, "0."), "")

    def convert(self, text: str, old: AttributeType[Any]) -> str:
        text = old.as_number(text)
        return self.clean(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)

    def distorts(self, code: str) -> bool:
        return bool(re.match(LOSES_A_SIGN, code))


NUMBER = NumberType()
