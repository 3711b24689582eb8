"""What every kind of column does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from config.jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.codes import is_code_name
from tags.imports.faults import Fault
from tags.imports.kinds.guessing import Tally
from tags.imports.options import Options
from tags.imports.report import Report
from tags.imports.rows import Batch, Mask
from tags.imports.spill import Spill
from tags.store.drafts import Draft

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

    from tags.imports.incomplete import Incomplete


class Setting(NamedTuple):
    """What the columns of one import share."""

    options: Options
    report: Report
    spill: Spill
    progress: Progress
    # With a list, a user's differing rows do not stop the import: their checks are put in it.
    conflicts: list["Column"] | None = None
    set_aside: Sequence["Column"] = ()  # Such checks, from an earlier reading of the file.
    incomplete: "Incomplete | None" = None


@dataclass
class Owners:
    """Whose each row of a batch is."""

    batch: Batch
    positions: Integers

    @cached_property
    def users(self) -> Bitmap:
        return Bitmap.of(self.positions)

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.positions, kind="stable")

    def in_order(self, rows: Mask) -> Integers:
        """These rows by position, and within one user as the file has them."""
        return self.order[rows[self.order]]


class Column(ABC):
    """A first pass may `see` the batches. Later, `take` follows `check` of the same rows."""

    kind: ClassVar[str]  # As in --column NAME=KIND.
    label: ClassVar["StrOrPromise"]
    target: ClassVar[str] = ""  # The kind of target that it writes, named after the column.
    holds: ClassVar[str] = ""  # And what that holds, if it is an attribute.
    usual_names: ClassVar[frozenset[str]] = frozenset()  # A column so named is of this kind.

    possible = False  # As a guess: nothing that it has seen rules it out.
    objection = ""  # Why not, if it nearly did.
    chosen = False  # Someone named this kind for the column.
    guessed = True  # It is neither chosen, nor the kind of an existing tag or attribute.

    def __init__(self, name: str, index: int, options: Options) -> None:
        self.name, self.index, self.options = name, index, options
        self.into = name  # The name of its target.
        self.argument = ""  # What follows the colon in KIND:ARGUMENT.
        self.tally = Tally()

    @classmethod
    def of(cls, name: str, index: int, setting: Setting) -> Self:
        return cls(name, index, setting.options)

    @property
    def curious(self) -> bool:
        """Whether it must see more before it can read, even if its kind is certain."""
        return False

    @property
    def suits(self) -> bool:
        """Whether it is a good guess, once it has seen everything."""
        return self.possible and self.tally.suits

    @cached_property
    def holds_codes(self) -> bool:
        """Whether it is named like a postal code or a phone number."""
        return is_code_name(self.name) or is_code_name(self.into)

    def see(self, batch: Batch) -> None:
        self.possible = False

    def settle(self) -> None:  # noqa: B027
        """Between the passes. Refuses if it cannot tell how to read the column."""

    @abstractmethod
    def check(self, batch: Batch) -> Iterable[Fault]:
        """Read the batch's cells, and report in order those that this kind cannot hold."""

    @abstractmethod
    def take(self, owners: Owners) -> None:
        """Fold the cells just checked into what is known."""

    @abstractmethod
    def write(self, draft: Draft) -> None:
        """After the last batch, to a draft that names the file's users."""
