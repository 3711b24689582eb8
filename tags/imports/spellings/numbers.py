"""Numbers as people write them, read exactly: as text and integers, never as floats."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import DECIMALS, UNIT
from tags.imports.options import DecimalMark
from tags.imports.rows import Mask, mask
from tags.imports.spellings.ways import UNFIT, absent, matching, plain
from tags.values import MAX_DIGITS

LIMIT = 10**MAX_DIGITS
_CURRENCY = (
    r"(?:(?:us|hk|nt|au|ca|nz|cn|jp|[acrs])?\p{Sc}|usd|eur|gbp|cny|rmb|jpy|chf|cad|aud|hkd|inr"
    r"|sek|nok|dkk|pln|brl|kr\.?|zł|元|円)"
)
_ONE_CURRENCY = [
    set(spellings.split())
    for spellings in (
        *("usd us$ $", "cad ca$ c$ $", "aud au$ a$ $", "hkd hk$ $", "nz$ $", "nt$ 元 $", "s$ $"),
        *("brl r$ $", "eur €", "gbp £", "cny rmb cn¥ ¥ 元", "jpy jp¥ ¥ 円", "inr ₹", "pln zł"),
        *("sek kr kr.", "nok kr kr.", "dkk kr kr."),
    )
]
_TIDYING = [
    ("[−–]", "-"),
    (rf"^({_CURRENCY} *-|- *{_CURRENCY})$", "0"),  # The accounting format's zero.
    (rf"^([(+-]?) ?{_CURRENCY} *", r"\1"),
    (rf" ?{_CURRENCY}([)-]?)$", r"\1"),
    (r"(\d[.,])--?$", r"\10"),  # A round price: 5,- is 5,0.
    (r"^\( ?(.*\d) ?\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    (r"^([+-]) ", r"\1"),
]
_PERCENT = r"^([^%]*\d) ?%(\)?)$|^% ?(\d[^%]*)$"
_SCIENTIFIC = r"^[+-]?\d+([.,]\d+)?e[+-]?\d{1,3}$"
# Postcodes, phone numbers and product codes.
_CODE = r"^[+-]?0\d|^\+[\d ]{8}|^\d+e\d+$"


def mix_currencies(signs: set[str]) -> bool:
    """Whether no one currency is written with all of these signs."""
    return len(signs) > 1 and not any(signs <= spellings for spellings in _ONE_CURRENCY)


class Amounts(NamedTuple):
    """Each is `whole + fraction` billionths, with `whole` rounded down, or else UNFIT."""

    whole: Integers
    fraction: Integers
    rounded: Mask


class Numerals:
    """Some distinct cells, without their currency signs."""

    def __init__(self, cells: pa.Array) -> None:
        texts = plain(cells)
        self.blank = absent(texts)
        self.currencies: set[str] = set()
        self._percent = np.zeros(len(texts), np.bool_)
        dressed = matching(texts, r"[^\d.,e+-]|.-$") & ~self.blank
        if dressed.any():
            self._percent = matching(texts, _PERCENT)
            texts = pc.replace_substring_regex(texts, _PERCENT, r"\1\2\3")
            signs = pc.extract_regex(texts.filter(dressed), f"(?P<sign>{_CURRENCY})")
            self.currencies = set(signs.drop_null().field("sign").unique().to_pylist())
            for pattern, replacement in _TIDYING:
                texts = pc.replace_substring_regex(texts, pattern, replacement)
        self._texts = texts

    def like_codes(self) -> Mask:
        return matching(self._texts, _CODE) & ~self.blank

    def read(self, mark: str) -> Amounts:
        point, group = (",", ".") if mark == DecimalMark.COMMA else (".", ",")
        whole = (
            rf"(\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
        )
        fits = matching(self._texts, rf"^[+-]?({whole}([{point}]\d*)?|[{point}]\d+)$")
        texts = pc.if_else(fits, self._texts, "0")
        if matching(texts, f"[{group} '’+]").any():
            texts = pc.replace_substring_regex(texts, f"[{group} '’+]", "")
        if (scientific := matching(self._texts, _SCIENTIFIC)).any():
            written = self._texts.filter(scientific).to_pylist()
            full = [f"{Decimal(text.replace(',', '.')):f}".replace(".", point) for text in written]
            texts = pc.replace_with_mask(texts, scientific, pa.array(full))
        return _amounts(texts, point, fits | scientific, self._percent)


def _amounts(texts: pa.Array, point: str, fits: Mask, percent: Mask) -> Amounts:
    negative = mask(pc.starts_with(texts, "-"))
    sides = pc.split_pattern(pc.binary_join_element_wise(texts, "", point), point)
    digits, decimals = pc.ascii_ltrim(pc.list_element(sides, 0), "-0"), pc.list_element(sides, 1)
    if percent.any():  # The point moves two places.
        moved = pc.ascii_lpad(pc.utf8_slice_codeunits(digits, -2), 2, "0")
        decimals = pc.if_else(percent, pc.binary_join_element_wise(moved, decimals, ""), decimals)
        digits = pc.if_else(percent, pc.utf8_slice_codeunits(digits, 0, -2), digits)
    fits = fits & (pc.binary_length(digits).to_numpy() <= MAX_DIGITS)
    whole = _integers(pc.ascii_lpad(pc.if_else(fits, digits, ""), 1, "0"))
    kept = pc.ascii_rpad(pc.utf8_slice_codeunits(decimals, 0, DECIMALS + 1), DECIMALS + 1, "0")
    carry, fraction = np.divmod((_integers(kept) + 5) // 10, UNIT)
    whole = whole + carry
    fits &= whole < LIMIT
    borrow, fraction = np.divmod(np.where(negative, -fraction, fraction), UNIT)
    rounded = pc.binary_length(pc.ascii_rtrim(decimals, "0")).to_numpy() > DECIMALS
    whole = np.where(negative, -whole, whole) + borrow
    return Amounts(np.where(fits, whole, UNFIT), fraction, rounded & fits)


def _integers(digits: pa.Array) -> Integers:
    return pc.cast(digits, pa.int64()).to_numpy()
