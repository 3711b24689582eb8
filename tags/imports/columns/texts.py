"""Columns of text. Nearly all their cells differ, so they are read as whole arrays."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.attribute_types import contacts
from tags.attribute_types.choice import MOST_GUESSED
from tags.attribute_types.contacts import Contact
from tags.attribute_types.text import CONTROL, MAX_LENGTH, TEXT
from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers
from tags.formats.table import Batch, Mask, mask
from tags.imports.columns.base import Fault, Heading, ImportContext, Owners, SingleValued, Written
from tags.imports.columns.cells import absent, among, matching, may_be_blank, plain, without_nulls
from tags.imports.columns.codes import rounded, undressed
from tags.imports.disk_sort import TextLedger
from tags.imports.options import Repeats
from tags.models import Kind
from tags.query import text_keys
from tags.store.drafts import Draft


class TextColumn(SingleValued):
    """The last guess, which takes anything. So it need not see the rows first."""

    kind = holds = TEXT.name
    target = Kind.ATTRIBUTE
    ledger: TextLedger

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self.ledger = TextLedger(context.spill)

    @property
    def suits(self) -> bool:
        return True

    @cached_property
    def contact(self) -> Contact | None:
        return contacts.kind_of(self.into) or contacts.kind_of(self.name, self.heading.sample)

    @property
    def grown(self) -> bool:
        """Whether only the number of its values keeps it from being a choice, as postal codes."""
        return self.index in self.context.outgrown or (
            self.guessed and self.holds_codes and not self.contact
        )

    @property
    def why(self) -> str:
        """That a new column is guessed to be text."""
        if self.contact:
            return _("it holds contact details, which viewers cannot see")
        many = _("it has over %s different values, or long text") % f"{MOST_GUESSED:,}"
        return many if self.grown else _("%s, and viewers cannot see it") % many

    def check(self, batch: Batch) -> Iterable[Fault]:
        self._texts, self.filled, reasons = self.read(batch.texts(self.index))
        return [Fault(row, reasons[row], self.name) for row in sorted(reasons)]

    def read(self, texts: pa.Array) -> tuple[pa.Array, Mask, dict[int, str]]:
        """The cells as they would be kept, which of them are filled, and what is wrong with any."""
        lengths = pc.binary_length(texts).to_numpy()
        filled, reasons = lengths > 0, dict[int, str]()
        if self.heading.type is None:
            filled &= ~among(texts, may_be_blank(texts), self._says_nothing)
            if self.holds_codes:
                texts = undressed(texts)
        if self.holds_codes and not self.heading.is_text:
            reasons = rounded(texts)
        doubtful = (lengths > MAX_LENGTH) | _may_have_controls(texts)
        for row in np.flatnonzero(among(texts, doubtful, _unfit)).tolist():
            try:
                TEXT.read(texts[row].as_py())
            except Refusal as refusal:
                details = {"name": quoted(self.name), "reason": refusal}
                reasons[row] = _("In the column %(name)s: %(reason)s") % details
        return texts, filled, reasons

    def _says_nothing(self, texts: pa.Array) -> Mask:
        """`N/A` is nobody's phone number, but `Null` and `None` are surnames."""
        texts = pc.utf8_trim_whitespace(texts)
        if self.contact in (Contact.EMAIL, Contact.PHONE):
            return absent(plain(texts))
        null = mask(pc.equal(without_nulls(texts), ""))
        return null & mask(pc.not_equal(texts, "Null")) if self.contact == Contact.NAME else null

    def take(self, owners: Owners) -> None:
        rows = owners.order[self.filled[owners.order]]
        places = self.places(owners.batch)[rows]
        self.ledger.add_texts(owners.positions[rows], places, self._texts.take(rows))

    def write(self, draft: Draft) -> Written:
        draft.assignment(self.target, self.into).grown = self.grown
        return super().write(draft)

    def values_by_range(self) -> Iterator[tuple[Integers, pa.Array]]:
        for rows, texts in self.ledger.text_ranges():
            if self.context.superseded:
                counted = self._counted(rows)
                rows, texts = rows[:, counted], texts.filter(counted)
            starts = np.flatnonzero(np.diff(rows[0], prepend=-1))
            if len(starts) < len(texts):
                texts = texts.take(self._kept(rows, starts, texts))
            yield rows[0][starts], texts

    def _kept(self, rows: Integers, starts: Integers, texts: pa.Array) -> Integers:
        """One row for each user. Of texts that differ only as names may, the first is kept."""
        lengths = np.diff(starts, append=len(texts))
        if self.options.repeats == Repeats.LAST:
            return starts + lengths - 1
        first, keys = np.repeat(starts, lengths), text_keys.keys(texts)
        same = mask(pc.equal(keys, keys.take(first)))
        self._compare(np.stack([rows[1], np.where(same, rows[2][first], rows[2])]), starts)
        return starts

    def give(self, draft: Draft, positions: Integers, fields: pa.Array) -> None:
        draft.write_texts(self.into, positions, fields)

    def shown(self, *fields: int) -> str:
        return self.ledger.text(fields[0])


def _may_have_controls(texts: pa.Array) -> Mask:
    edges, data = buffers(texts)
    octets, found = np.frombuffer(data, np.uint8), np.zeros(len(texts), np.bool_)
    places = np.flatnonzero((octets < 0x20) | (octets == 0x7F) | (octets == 0xC2))
    found[edges.searchsorted(places, "right") - 1] = True
    return found


def _unfit(texts: pa.Array) -> Mask:
    return (pc.utf8_length(texts).to_numpy() > MAX_LENGTH) | matching(texts, CONTROL)
