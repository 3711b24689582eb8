"""Number attributes made from all of a user's rows."""

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import UNIT
from tags.imports.kinds.number import NumberColumn
from tags.imports.problems import Problem, Remedy
from tags.imports.spellings.numbers import LIMIT
from tags.values import MAX_DIGITS


class SumColumn(NumberColumn):
    kind = "sum"
    label = gettext_lazy("Sum of a user's rows")
    possible = False

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        # Nine digits at a time, so that no partial sum overflows.
        limbs = (*np.divmod(rows[2], UNIT), rows[3])
        high, low, fraction = (np.add.reduceat(limb, starts) for limb in limbs)
        carry, fraction = np.divmod(fraction, UNIT)
        carry, low = np.divmod(low + carry, UNIT)
        whole = np.clip(high + carry, -2 * UNIT, 2 * UNIT) * UNIT + low
        if (large := (whole >= LIMIT) | (whole + (fraction > 0) <= -LIMIT)).any():
            cause = _(
                "The user on %(place)s has a sum of over %(limit)s digits in the column %(name)s."
            ) % {
                "place": self.place(int(rows[1, starts[np.argmax(large)]])),
                "limit": MAX_DIGITS,
                "name": quoted(self.name),
            }
            raise Problem(cause, Remedy.KIND, self.name)
        return np.stack([whole, fraction])


class MinColumn(NumberColumn):
    kind = "min"
    label = gettext_lazy("Least of a user's rows")
    possible = False

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        return _least(rows[2], rows[3], starts)


class MaxColumn(NumberColumn):
    kind = "max"
    label = gettext_lazy("Greatest of a user's rows")
    possible = False

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        return -_least(-rows[2], -rows[3], starts)


def _least(whole: Integers, fraction: Integers, starts: Integers) -> Integers:
    least = np.minimum.reduceat(whole, starts)
    level = whole == np.repeat(least, np.diff(starts, append=len(whole)))
    return np.stack([least, np.minimum.reduceat(np.where(level, fraction, UNIT), starts)])
