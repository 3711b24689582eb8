"""Columns of numbers and of their totals, read exactly: as text and integers, never as floats."""

import hashlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import partial
from heapq import merge
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Max
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import reading
from core.errors import quoted
from tags.attribute_types.number import LOSES_A_SIGN, MAX_DIGITS, NUMBER
from tags.bitmaps import planes
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.planes import DECIMALS, UNIT, Numbers
from tags.catalogue import totals
from tags.formats.source import Problem, Remedy
from tags.formats.table import Batch, Mask, mask
from tags.imports import remedies
from tags.imports.columns.attributes import VotingColumn
from tags.imports.columns.base import Fault, Heading, ImportContext, Owners, Written
from tags.imports.columns.cells import UNFIT, Vote, absent, matching, plain
from tags.imports.columns.dates import SERIAL
from tags.imports.columns.moments import is_date_name
from tags.imports.options import DecimalMark, Totals
from tags.models import Attribute, Change
from tags.query.names import name_key
from tags.store import blobs, chunks
from tags.store.blobs import Ref
from tags.store.drafts import NOBODY, Draft

LIMIT = 10**MAX_DIGITS
_CURRENCY = (
    r"(?:(?:us|hk|nt|au|ca|nz|cn|jp|[acrs])?\p{Sc}|usd|eur|gbp|cny|rmb|jpy|chf|cad|aud|hkd|inr"
    r"|sek|nok|dkk|pln|brl|kr\.?|zł|元|円)"
)
_ONE_CURRENCY = [  # The signs with which each currency is written.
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
_STORED = 0  # The place of a value that comes from no line.


class NumberColumn(VotingColumn):
    kind = holds = NUMBER.name
    option, ways, typed_way = "decimal", DecimalMark.values, DecimalMark.POINT.value
    remedy = remedies.REPEATED_NUMBERS
    possible = True

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self._currencies: set[str] = set()
        self._rounded, self._first_rounded = 0, ""

    def see(self, batch: Batch) -> None:
        cells = batch.number_cells(self.index)
        numerals = Numerals(cells.distinct)
        readings = {mark: numerals.read(mark).whole for mark in DecimalMark.values}
        self.weigh(batch, cells, readings, numerals.blank)
        if numerals.like_codes().any():
            self.possible = False

    def settle(self, decimal_marks: Sequence[str]) -> str:
        sample = self.heading.sample
        serial = sample and all(map(SERIAL.fullmatch, sample))
        if serial and self.guessed and not self.typed and is_date_name(self.name):
            cause = _("The column %(name)s holds numbers like %(value)s, as a spreadsheet's days.")
            details = {"name": quoted(self.name), "value": quoted(sample[0])}
            raise Problem(cause % details, remedies.DAY_NUMBERS, self.name)
        if doubt := self.vote.doubt():
            self._resolve(*doubt, decimal_marks)
        comma = self.vote.leaders[0] == DecimalMark.COMMA
        self.misfit = (
            _("In the column %(name)s, %(value)s is not a number like 1234,5, of up to 18 digits.")
            if comma
            else _(
                "In the column %(name)s, %(value)s is not a number like 1234.5, of up to 18 digits."
            )
        )
        return _("with decimal commas") if comma else ""

    def _resolve(self, place: str, value: str, marks: Sequence[str]) -> None:
        """Where the decimal mark is a comma, spreadsheets separate columns by something else."""
        separator = self.context.separator
        if not any(self.vote.against.values()):  # Otherwise it is written in both ways.
            if separator == "," and DecimalMark.COMMA not in marks:
                return
            if separator not in (",", ";") and len(marks) == 1:
                self.vote = Vote(list(marks), self.index)
                return
        cause = _(
            "On %(place)s: Nothing in the column %(name)s shows whether %(value)s has decimals"
            " or thousands."
        )
        details = {"place": place, "name": quoted(self.name), "value": quoted(value)}
        raise Problem(cause % details, remedies.DECIMAL)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.number_cells(self.index)
        if (mark := self.vote.leaders[0]) not in cells.readings:
            numerals = Numerals(cells.distinct)
            cells.readings[mark] = numerals.read(mark), numerals.blank, numerals.currencies
        (whole, fraction, rounded), blank, self._signs = cells.readings[mark]
        self.fields = [whole[cells.codes], fraction[cells.codes]]
        self.filled = ~blank[cells.codes]
        self._rounding = rounded[cells.codes]
        misfits = self.misfits(batch, self.filled & (self.fields[0] == UNFIT))
        if not self.holds_codes:
            return misfits
        losing = matching(plain(cells.distinct), LOSES_A_SIGN)[cells.codes] & self.filled
        reason = _("In the column %(name)s, %(value)s would lose its leading 0 or + as a number.")
        return merge(self.misfits(batch, losing, reason), misfits, key=lambda fault: fault.row)

    def take(self, owners: Owners) -> None:
        super().take(owners)
        self.note_oddities(owners.batch)

    def note_oddities(self, batch: Batch) -> None:
        """The currencies and the rounded numbers of the batch just checked."""
        self._currencies |= self._signs
        if not self._rounded and self._rounding.any():
            self._first_rounded = batch.text(self.index, int(np.argmax(self._rounding)))
        self._rounded += int(self._rounding.sum())

    def write(self, draft: Draft) -> Written:
        if not (self.chosen and self.kind == NUMBER.name):
            self.refuse_currencies(remedies.CURRENCIES)
        return super().write(draft)._replace(notes=self.notes)

    def refuse_currencies(self, remedy: Remedy) -> None:
        if len(self._currencies) > 1 and not any(map(self._currencies.issubset, _ONE_CURRENCY)):
            cause = _("The column %(name)s mixes currencies (%(signs)s).")
            signs = ", ".join(sorted(self._currencies)).upper()
            raise Problem(cause % {"name": quoted(self.name), "signs": signs}, remedy, self.name)

    @property
    def notes(self) -> list[str]:
        if not self._rounded:
            return []
        note = _(
            "Numbers in the column %(name)s that are rounded to %(decimals)s decimals:"
            " %(count)s, such as %(value)s."
        )
        details = {"count": f"{self._rounded:,}", "value": quoted(self._first_rounded)}
        return [note % {"name": quoted(self.name), "decimals": DECIMALS, **details}]

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        draft.measure(self.into, self.holds, positions, signed(*fields))

    def shown(self, *fields: int) -> str:
        return NUMBER.show(fields[0] * UNIT + fields[1])


class Amounts(NamedTuple):
    """Each is `whole + fraction` billionths, with `whole` rounded down, or else UNFIT."""

    whole: Integers
    fraction: Integers
    rounded: Mask


def signed(whole: Integers, fraction: Integers) -> Numbers:
    """From the form of `Amounts`."""
    negative = whole < 0
    borrow, fraction = np.divmod(np.where(negative, -fraction, fraction), UNIT)
    return Numbers(negative, np.abs(whole) + borrow, fraction)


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


class Total(NumberColumn):
    """Made from all of a user's rows. `fold` combines them, and then that with the stored value."""

    possible = False

    def write(self, draft: Draft) -> Written:
        written = super().write(draft)
        if self.options.totals == Totals.REPLACE:
            return written
        parts = draft.assignment(self.target, self.into).parts
        self._own = {int(part): users for part, users in parts.items()}
        self._met: dict[int, dict[int, Ref]] = {}  # What each chunk held when it was combined.
        # Now, and again under the lock for only the chunks that others have written meanwhile.
        self._meet(draft)
        draft.last_steps.append(partial(self._meet, draft))
        if self.options.totals:
            draft.afterwards.append(lambda pk: totals.note(pk, "combined", self._attribute()))
        return written

    def _attribute(self) -> int:
        """Zero if there is none."""
        found = Attribute.objects.filter(key=name_key(self.into), holds=self.holds)
        return found.values_list("pk", flat=True).first() or 0

    def _meet(self, draft: Draft) -> None:
        for number, users in self._own.get(0, NOBODY).chunks.items():
            with reading():
                attribute = self._attribute()
                refs = chunks.parts_by_chunk([attribute], [number])[attribute, number]
                if refs == self._met.get(number, {}):
                    continue
                stored = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
            if users & stored.get(0, NONE) and not self.options.totals:
                cause = _("Some of the file's users already have a value of %s.")
                raise Problem(cause % quoted(self.into), remedies.TOTALS)
            if users & stored.get(0, NONE) or number in self._met:
                self._met[number] = refs
                self.give(draft, positions_of(number, users), self._combined(number, stored))

    def _combined(self, number: int, stored: dict[int, Bits]) -> Integers:
        own = {part: users.chunk(number) for part, users in self._own.items()}
        both = (own[0] & stored.get(0, NONE)).offsets()
        rows = np.concatenate([_rows(own, own[0].offsets()), _rows(stored, both)], axis=1)
        rows = rows[:, np.argsort(rows[0], kind="stable")]
        return self.fold(rows, np.flatnonzero(np.diff(rows[0], prepend=-1)))


def _rows(parts: dict[int, Bits], offsets: Integers) -> Integers:
    """Stored numbers, in the form of a file's rows."""
    numbers = planes.join(parts, offsets)
    sign = np.where(numbers.negative, -1, 1)
    borrow, fraction = np.divmod(sign * numbers.fraction, UNIT)
    places = np.full(len(offsets), _STORED)
    return np.stack([offsets, places, sign * numbers.whole + borrow, fraction])


class SumColumn(Total):
    kind = "sum"
    label = gettext_lazy("Sum of a user's rows")
    adds_rows = True

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self._rows = hashlib.sha256(name_key(self.name).encode())  # Of the cells, however saved.
        self._compared = 0  # The last change that is known not to have summed the same rows.

    def take(self, owners: Owners) -> None:
        super().take(owners)
        rows = pc.binary_join_element_wise(*owners.batch.columns, "", "\x1f")
        whole = pa.ListArray.from_arrays([0, len(rows)], rows)
        self._rows.update(pc.binary_join(whole, "")[0].as_buffer())

    def write(self, draft: Draft) -> Written:
        written = super().write(draft)
        if self.options.totals == Totals.ADD and self._own.get(0):
            self._refuse_repeat()
            draft.last_steps.append(self._refuse_repeat)
        draft.afterwards.append(self._note_rows)
        return written

    def _refuse_repeat(self) -> None:
        """A retry must not count twice."""
        with reading():
            earlier = totals.summed_by(self._attribute(), self._rows.hexdigest(), self._compared)
            self._compared = Change.objects.aggregate(last=Max("pk", default=0))["last"]
        if earlier:
            cause = _("Change %(change)s has already added these very rows to %(name)s.")
            details = {"change": earlier, "name": quoted(self.into)}
            raise Problem(cause % details, remedies.TOTALS_AGAIN)

    def _note_rows(self, change: int) -> None:
        totals.note(change, "summed", [self._attribute(), self._rows.hexdigest()])

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        # Nine digits at a time, so that no partial sum overflows.
        limbs = (*np.divmod(rows[2], UNIT), rows[3])
        high, low, fraction = (np.add.reduceat(limb, starts) for limb in limbs)
        carry, fraction = np.divmod(fraction, UNIT)
        carry, low = np.divmod(low + carry, UNIT)
        whole = np.clip(high + carry, -2 * UNIT, 2 * UNIT) * UNIT + low
        if (large := (whole >= LIMIT) | (whole + (fraction > 0) <= -LIMIT)).any():
            at = rows[1, starts[np.argmax(large)]]
            cause = (
                _("With what they already have, a user's %(name)s has over %(limit)s digits.")
                if at == _STORED
                else _(
                    "The user on %(place)s has a sum of over %(limit)s digits in the column"
                    " %(name)s."
                )
            )
            details = {"place": self.place(at), "limit": MAX_DIGITS, "name": quoted(self.name)}
            raise Problem(cause % details, remedies.KIND, self.name)
        return np.stack([whole, fraction])


class MinColumn(Total):
    kind, label = "min", gettext_lazy("Least of a user's rows")
    sign = 1

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        whole, fraction = self.sign * rows[2:]
        least = np.minimum.reduceat(whole, starts)
        level = whole == np.repeat(least, np.diff(starts, append=len(whole)))
        fraction = np.minimum.reduceat(np.where(level, fraction, UNIT), starts)
        return self.sign * np.stack([least, fraction])


class MaxColumn(MinColumn):
    kind, label = "max", gettext_lazy("Greatest of a user's rows")
    sign = -1
