"""Choices: each value has a name, and a bitmap of its users."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np
from django.utils.translation import gettext_lazy as _

from tags.attribute_types.base import AttributeType, Cells, Draft, Names, Parts, Values
from tags.bitmaps.bitmap import Bitmap, positions_of, runs
from tags.bitmaps.bits import NONE, Bits

MOST_GUESSED = 1000  # A new attribute with more different values is text.
MOST_VALUES = 10_000  # An edit reads every value's bitmap. With more, it becomes text.


class ChoiceType(AttributeType[str]):
    name, label = "choice", _("choice")
    hint = _("One of a list of values, such as a plan")
    lists_values = True

    def read(self, text: str) -> str:
        """The draft checks it as a name."""
        return text

    def show(self, value: str) -> str:
        return value

    def write(self, draft: Draft, name: str, values: Values[str]) -> None:
        draft.choose(name, users_by_value(values), holds=self.name)

    def load(self, number: int, parts: Parts, names: Names) -> Values[str]:
        held = {names[part]: bits for part, bits in parts.items() if part}
        positions = np.concatenate([positions_of(number, bits) for bits in held.values()])
        codes = np.repeat(np.arange(len(held)), [len(bits) for bits in held.values()])
        return Values(positions, codes, list(held))

    def value_in(self, parts: Parts, names: Names) -> str:
        return names[max(parts)]

    def cells(self, parts: Iterable[tuple[int, Bits]], names: Names, users: Bits) -> Cells:
        import pyarrow as pa  # Late, since every command's start would pay for it.

        texts: list[str | None] = [None]
        codes = np.zeros(users.span, np.min_scalar_type(len(names)))
        for part, bits in parts:
            codes[(bits & users).offsets()] = len(texts)
            texts.append(names[part])
        array, codes = pa.array(texts, pa.string()), codes[users.offsets()]
        return lambda run: array.take(codes[run])

    def is_consistent(self, parts: Parts, names: Names) -> bool:
        """Each user is under exactly one value, which has a name."""
        everyone, held = parts.get(0, NONE), [parts[part] for part in parts if part]
        once = reduce(or_, held, NONE) == everyone and sum(map(len, held)) == len(everyone)
        return once and parts.keys() <= {0, *names}


def users_by_value(values: Values[str]) -> dict[str, Bitmap]:
    order = np.argsort(values.codes, kind="stable")
    users: dict[str, Bitmap] = defaultdict(Bitmap)
    for code, run in runs(values.codes[order]):
        users[values.distinct[code]] |= Bitmap.of(values.positions[order[run]])
    return users


CHOICE = ChoiceType()
