"""What every kind of column does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.imports.faults import Fault
from tags.imports.options import Options
from tags.imports.rows import Batch, Cells
from tags.store.drafts import Draft

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


@dataclass
class Owners:
    """Whose each row of a batch is."""

    batch: Batch
    id_column: int
    positions: Integers

    @cached_property
    def users(self) -> Bitmap:
        return Bitmap.of(self.positions)

    def id_at(self, row: int) -> str:
        return self.batch.columns[self.id_column][row].as_py().strip()


class Guess:
    """Watches a column's values go by, to say whether a kind suits them all."""

    possible = True  # Once false, it is shown no more.

    def see(self, cells: Cells) -> None:
        self.possible = False


class Column(ABC):
    """For each batch, `check` comes first, and then `take` with the same rows."""

    kind: ClassVar[str]  # As in --column NAME=KIND.
    label: ClassVar["StrOrPromise"]
    target: ClassVar[str] = ""  # A column named like an existing target of this kind is one.
    usual_names: ClassVar[frozenset[str]] = frozenset()  # So is a column named one of these.
    guess: ClassVar[type[Guess]] = Guess

    def __init__(self, name: str, index: int, options: Options) -> None:
        self.name, self.index, self.options = name, index, options

    @abstractmethod
    def check(self, batch: Batch) -> Iterable[Fault]:
        """Read the batch's cells, and report in order those that this kind cannot hold."""

    @abstractmethod
    def take(self, owners: Owners) -> None:
        """Fold the cells just checked into what is known."""

    @abstractmethod
    def write(self, draft: Draft) -> None:
        """After the last batch."""
