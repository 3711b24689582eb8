"""A column of flag bits: a group of tags named after it."""

import re
from collections.abc import Iterable

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.imports.faults import Fault, rows_holding
from tags.imports.kinds.single import SingleValued
from tags.imports.problems import Problem, Remedy
from tags.imports.rows import Batch
from tags.imports.spellings.ways import absent, plain
from tags.models import Kind
from tags.query.names import name_key
from tags.store.drafts import Draft
from tags.store.names import clean_name

MAX_BITS = 63
_WHOLE = re.compile(r"([0-9]{1,19})(?:[.,]0{1,2})?|(0x[0-9a-f]{1,16})")


def bit_names(argument: str) -> list[str]:
    return re.split("[,，]", argument)


class MaskColumn(SingleValued):
    kind = "mask"
    label = gettext_lazy("Flag bits (a tag group)")

    def settle(self) -> None:
        names = bit_names(self.argument)
        if not (all(map(name_key, names)) and len({*map(name_key, names)}) == len(names)) or (
            len(names) > MAX_BITS
        ):
            cause = _("The column %(name)s needs a different tag for each of up to %(limit)s bits.")
            details = {"name": quoted(self.name), "limit": MAX_BITS}
            raise Problem(cause % details, Remedy.MASK, self.name)
        try:
            self._group, self._tags = clean_name(self.into), [clean_name(name) for name in names]
        except Refusal as refusal:
            raise Problem(str(refusal), Remedy.MASK, self.name) from None

    def targets(self) -> list[tuple[str, str]]:
        return [(Kind.TAG, tag) for tag in self._tags]

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        texts, most = plain(cells.distinct), 2 ** len(self._tags) - 1
        blank, masks, reasons = absent(texts), np.zeros(len(texts), np.int64), {}
        reason = _("In the column %(name)s, %(value)s is not a whole number from 0 to %(most)s.")
        for code, text in enumerate(texts.to_pylist()):
            found = _WHOLE.fullmatch(text)
            if found and (bits := int(found[1]) if found[1] else int(found[2], 16)) <= most:
                masks[code] = bits
            elif not blank[code]:
                details = {"name": quoted(self.name), "value": quoted(cells.values[code])}
                reasons[code] = reason % {"most": most, **details}
        self.fields, self.filled = [masks[cells.codes]], ~blank[cells.codes]
        return rows_holding(cells.codes, reasons, self.name)

    def write(self, draft: Draft) -> None:
        super().write(draft)
        for tag in self._tags:
            draft.assignment(Kind.TAG, tag).group = self._group

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        users = Bitmap.of(positions)
        for bit, tag in enumerate(self._tags):
            having = Bitmap.of(positions[fields[0] >> bit & 1 == 1])
            draft.tag(tag, add=having, remove=users - having)

    def shown(self, *fields: int) -> str:
        return str(fields[0])
