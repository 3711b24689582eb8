"""What an attribute type must say, and what all types that are stored as numbers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from django.utils.translation import gettext_lazy as _

from core.errors import Refusal
from tags.bitmaps import planes
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.planes import Numbers
from tags.query.ranges import Scale

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

V = TypeVar("V")
Parts = Mapping[int, Bits]  # An attribute's bitmaps in one chunk. Part 0 is all who have a value.
Names = Mapping[int, str]  # The listed values, by part. Empty unless the type `lists_values`.
Texts = Any  # An Arrow array of strings, or what Arrow takes for one.
Cells = Callable[[slice | Integers], Texts]  # An export's cells, for some of its users by index.

MOST_BARS = 24
ROUND_STEPS = [factor * 10**power for power in range(30) for factor in (1, 2, 5)]


class Values(NamedTuple, Generic[V]):
    """Distinct users. Each has the value in `distinct` that their code points to."""

    positions: Integers
    codes: Integers
    distinct: Sequence[V]


class Draft(Protocol):
    """The ways in which `tags.store.drafts.Draft` can store values."""

    def choose(self, name: str, values: Mapping[str, Bitmap], *, holds: str) -> None: ...

    def measure(self, name: str, holds: str, positions: Integers, numbers: Numbers) -> None: ...

    def write_texts(self, name: str, positions: Integers, texts: Texts) -> None: ...


class AttributeType(ABC, Generic[V]):
    """Outside its type a value is text. `V` is the form that the type stores.

    Every type takes IS SET. `lists_values` or `keeps_text` adds = and IN, and a `scale` ranges too.
    """

    name: str  # As in `Target.holds`, `--column NAME=KIND` and `convert`. Up to 10 characters.
    label: "StrOrPromise"
    hint: "StrOrPromise" = ""  # Beside the label in the Convert dialog.
    widget = "text"  # The input on a user's page: text, number or date.
    lists_values = False  # Each value is a `Choice`, which pages and pickers list.
    keeps_text = False  # Its values are in blocks, and are private unless an admin says otherwise.
    scale: Scale | None = None  # How queries compare its values, if they have an order.
    outline = ""  # A pattern that finds all that `convert` takes. It spares reading other texts.

    @abstractmethod
    def read(self, text: str) -> V:
        """From the API, a form or a file's cell. Raises a `Refusal` that says how to write it."""

    @abstractmethod
    def show(self, value: V) -> str:
        """For pages, the API and exports. `read` must take it back."""

    def clean(self, text: str) -> str:
        return self.show(self.read(text))

    def suits(self, text: str) -> bool:
        """Whether to suggest this type for a new attribute whose first value is `text`.

        1.50 suits a number. 007 and +44 do not, since they would lose their first character.
        """
        with suppress(Refusal):
            return text.startswith(self.clean(text))
        return False

    @abstractmethod
    def write(self, draft: Draft, name: str, values: Values[V]) -> None: ...

    @abstractmethod
    def load(self, number: int, parts: Parts, names: Names) -> Values[V]:
        """The values of everyone in one chunk."""

    @abstractmethod
    def value_in(self, parts: Parts, names: Names) -> str:
        """As shown, the value of one user, given `chunks.parts_holding` them."""

    @abstractmethod
    def cells(self, parts: Iterable[tuple[int, Bits]], names: Names, users: Bits) -> Cells:
        """For some users of one chunk. A user without a value gets a null."""

    def is_consistent(self, parts: Parts, names: Names) -> bool:
        """Whether `write` could have stored these parts."""
        return not any(bits - parts.get(0, NONE) for bits in parts.values())

    def convert(self, text: str, old: "AttributeType[Any]") -> str:
        """A value of the `old` type as this type shows it. Raises `Refusal` if it does not fit."""
        return self.clean(text)

    def as_number(self, text: str) -> str:
        """What a value of this type is offered as when it is converted to a number."""
        return text

    def distorts(self, code: str) -> bool:
        """Whether a postal code or phone number would no longer be the same in this type."""
        return False


class OrderedType(AttributeType[int]):
    """A value is a whole count of billionths, stored in bit planes. So it has ranges."""

    scale: Scale
    extremes: tuple["StrOrPromise", "StrOrPromise"] = (_("Lowest"), _("Highest"))

    def write(self, draft: Draft, name: str, values: Values[int]) -> None:
        numbers = Numbers.of(values.distinct).take(values.codes)
        draft.measure(name, self.name, values.positions, numbers)

    def load(self, number: int, parts: Parts, names: Names) -> Values[int]:
        numbers = planes.join(parts, parts[0].offsets())
        return Values(positions_of(number, parts[0]), *_distinct(numbers))

    def value_in(self, parts: Parts, names: Names) -> str:
        return self.show(planes.value_in(parts))

    def cells(self, parts: Iterable[tuple[int, Bits]], names: Names, users: Bits) -> Cells:
        import pyarrow.compute as pc  # Late, since every command's start would pay for it.

        held, offsets = dict(parts), users.offsets()
        numbers, present = planes.join(held, offsets), held.get(0, NONE).holds(offsets)
        return lambda run: pc.if_else(present[run], self.show_all(numbers.take(run)), None)

    def show_all(self, numbers: Numbers) -> Texts:
        """As `show`. Override it if an export may hold millions of different values."""
        codes, distinct = _distinct(numbers)
        return np.array([self.show(value) for value in distinct], object)[codes]

    def bar_edges(self, least: int, greatest: int, grain: int) -> Sequence[int]:
        """Where a histogram's bars begin, and the last ends. Values are multiples of `grain`."""
        step = next(s for s in ROUND_STEPS if s >= grain and greatest // s - least // s < MOST_BARS)
        return range(least // step * step, greatest + step + 1, step)


def _distinct(numbers: Numbers) -> tuple[Integers, list[int]]:
    """Each number's code, and the billionths that the codes point to."""
    ranks = np.unique(numbers.whole, return_inverse=True)[1]
    keys = (ranks * planes.UNIT + numbers.fraction) * 2 + numbers.negative
    firsts, codes = np.unique(keys, return_index=True, return_inverse=True)[1:]
    return codes, numbers.take(firsts).billionths()
