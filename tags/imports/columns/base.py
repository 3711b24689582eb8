"""What every kind of column does, and what those share that give each user one value."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import quoted
from core.scratch import Spill
from jobs.running import Progress
from tags.attribute_types import vocabulary
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.formats.source import Remedy
from tags.formats.table import Batch, Cells, Mask, place
from tags.imports import remedies
from tags.imports.columns.cells import BLANK, Tally
from tags.imports.disk_sort import Ledger
from tags.imports.options import Blank, Options, Repeats
from tags.store.drafts import Draft

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

Reasons = Mapping[int, str]  # What is wrong with some of a column's distinct cells.
TELLING_ROWS = 10_000
_LINE_BITS = 40


class ImportContext(NamedTuple):
    """What the columns of one import share."""

    options: Options
    spill: Spill
    progress: Progress
    separator: str  # Between the file's columns, if it is delimited.
    zone: ZoneInfo
    outgrown: Collection[int]  # The columns that an earlier scan found to be so.
    hasty: bool  # A column may judge by its first rows, and raise `Misjudged` if others differ.
    superseded: list[Integers]  # The places of a log's rows whose key comes again. Filled late.


class Misjudged(Exception):
    """The table must be planned again, from all its rows."""


class Haste:
    """Spares a log its survey, where a column's first rows are all written in the plainest way."""

    def __init__(self, context: ImportContext) -> None:
        self._allowed, self._plain_rows = context.hasty, 0

    @property
    def satisfied(self) -> bool:
        return self._allowed and self._plain_rows >= TELLING_ROWS

    def saw(self, plain_rows: int) -> None:
        self._plain_rows += plain_rows

    def saw_other(self) -> None:
        self._allowed = False

    def met_other(self) -> None:
        """In the scan."""
        if self.satisfied:
            raise Misjudged


@dataclass(frozen=True)
class Heading:
    """What is known of a column before its rows are read."""

    name: str
    index: int
    sample: Sequence[str] = ()  # Its first few different values.
    type: pa.DataType | None = None  # If the file says. Its cells are then in one fixed spelling.

    @property
    def is_text(self) -> bool:
        return self.type == pa.string()


class Written(NamedTuple):
    """What a column found while it wrote."""

    notes: Sequence[str] = ()
    conflicts: "Conflicts | None" = None  # With these, the draft is not to be applied.
    days: str = ""  # Those that a log covers.


class Fault(NamedTuple):
    row: int
    reason: str
    column: str = ""  # Set where reading this column another way would also do.
    remedy: Remedy | None = None  # If the usual advice for a column does not apply.


def rows_holding(codes: np.ndarray, reasons: Reasons, column: str = "") -> Iterable[Fault]:
    """A fault for each row whose value has a reason against it, in order."""
    rows = np.flatnonzero(np.isin(codes, list(reasons))) if reasons else ()
    return (Fault(int(row), reasons[int(codes[row])], column) for row in rows)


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
        """The rows by position, and within one user as the file has them."""
        return np.argsort(self.positions, kind="stable")


class Column:
    """A first pass may `see` the batches. Later, `take` follows `check` of the same rows."""

    kind: str  # As in --column NAME=KIND.
    label: ClassVar["StrOrPromise"]  # Unless the kind is an attribute type, which has its own.
    target = ""  # The kind of target that it writes, named after the column.
    holds = ""  # And its type, if that is an attribute.
    option = ""  # The option that names how its values are spelled, if there are several ways.
    adds_rows = False  # A row that is there twice counts twice.

    possible = False  # As a guess: nothing that it has seen rules it out.
    objection = ""  # Why not, if it nearly did.
    chosen = False  # Someone named this kind for the column.
    guessed = True  # It is neither chosen, nor the kind of an existing tag or attribute.
    outgrown = False  # The scan met too many values for a choice. It must be read again, as text.

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        self.heading, self.context, self.options = heading, context, context.options
        self.name, self.index = heading.name, heading.index
        self.into = heading.name  # The name of its target.
        self.argument = ""  # What follows the colon in KIND:ARGUMENT.
        self.tally = Tally()

    @property
    def needs_more_rows(self) -> bool:
        """Whether it must see more before it can read, even if its kind is certain."""
        return False

    @property
    def suits(self) -> bool:
        """Whether it is a good guess, once it has seen everything."""
        return self.possible and self.tally.suits

    @property
    def settled(self) -> dict[str, str]:
        """The options that its cells leave no doubt about, such as {"decimal": "comma"}."""
        return {}

    @cached_property
    def holds_codes(self) -> bool:
        """Whether it is named like a postal code or a phone number."""
        return vocabulary.is_code_name(self.name) or vocabulary.is_code_name(self.into)

    def see(self, batch: Batch) -> None:
        self.possible = False

    def settle(self, decimal_marks: Sequence[str]) -> str:
        """Between the passes, with the marks that the file's columns have settled.

        Returns how the column is read, if that is worth saying. Refuses if it cannot tell.
        """
        return ""

    def check(self, batch: Batch) -> Iterable[Fault]:
        """Read the batch's cells, and report in order those that this kind cannot hold."""
        return ()

    def take(self, owners: Owners) -> None:
        """Fold the cells just checked into what is known."""

    def write(self, draft: Draft) -> Written:
        """After the last batch, to a draft that names the file's users."""
        return Written()


class SkippedColumn(Column):
    kind, label = "skip", gettext_lazy("Left out")


class Comparing(Column, ABC):
    """Finds the rows that should agree, such as those of one user, and do not."""

    remedy: Remedy

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self._sheets: dict[str, int] = {}
        self._differing: list[Integers] = []

    @abstractmethod
    def differs(self, row: list[int], other: list[int]) -> str:
        """Why two rows conflict. Each is given as its place and then its fields."""

    def conflicts(self) -> "Conflicts | None":
        return Conflicts(self, self._differing) if self._differing else None

    def _compare(self, rows: Integers, starts: Integers) -> None:
        count = rows.shape[1]
        lengths = np.diff(starts, append=count)
        first = np.repeat(starts, lengths)
        differs = (rows[1:] != rows[1:, first]).any(axis=0)
        if not differs.any():
            return
        if not self._differing:
            at = np.flatnonzero(differs)[np.argmin(rows[0, differs])]
            reason = self.differs(rows[:, at].tolist(), rows[:, first[at]].tolist())
            details = {"place": self.place(rows[0, at]), "reason": reason}
            self.first_conflict = _("On %(place)s: %(reason)s") % details
        # Each row of such a user, paired with one of theirs that differs from it.
        odd = np.minimum.reduceat(np.where(differs, np.arange(count), count), starts)
        other = np.where(differs, first, np.repeat(odd, lengths))
        self._differing.append(np.stack([rows[:, other < count], rows[:, other[other < count]]]))

    def places(self, batch: Batch) -> Integers:
        """Each row's sheet and line, as one integer."""
        return batch.lines | self._sheets.setdefault(batch.sheet, len(self._sheets)) << _LINE_BITS

    def place(self, packed: int) -> str:
        sheet, line = divmod(int(packed), 1 << _LINE_BITS)
        return place(line, list(self._sheets)[sheet])


class SingleValued(Comparing):
    """Gives each user one value, however many rows they have.

    `check` sets `filled`, and `fields`: each row's value, as one integer or more.
    """

    filled: Mask
    fields: Sequence[Integers]
    remedy = remedies.REPEATS  # For a user whose rows differ.

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self.ledger = Ledger(context.spill)

    @abstractmethod
    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        """Write the values of some distinct users."""

    @abstractmethod
    def shown(self, *fields: int) -> str: ...

    def targets(self) -> list[tuple[str, str]]:
        return [(self.target, self.into)]

    def labelled(self, cells: Cells, labels: Integers, reasons: Reasons) -> Iterable[Fault]:
        """Ends a `check` that has made each distinct cell one integer, or BLANK."""
        self.fields = [labels[cells.codes]]
        self.filled = self.fields[0] != BLANK
        return rows_holding(cells.codes, reasons, self.name)

    def take(self, owners: Owners) -> None:
        rows = owners.order[self.filled[owners.order]]
        places = self.places(owners.batch)[rows]
        self.ledger.add(owners.positions[rows], places, *(field[rows] for field in self.fields))

    def write(self, draft: Draft) -> Written:
        for kind, name in self.targets():
            assignment = draft.assignment(kind, name)
            assignment.holds = self.holds
            if self.options.blank == Blank.CLEAR:
                assignment.write(draft.named, {})
        for positions, values in self.values_by_range():
            if len(positions):
                self.give(draft, positions, values)
            self.context.progress(1)
            if self._differing and not self.options.skip_bad_rows:
                break  # The first will stop the import.
        return Written(conflicts=self.conflicts())

    def values_by_range(self) -> Iterator[tuple[Integers, Any]]:
        """What to `give`, for one range of users after another."""
        for rows in self.ledger.ranges():
            if self.context.superseded:
                rows = rows[:, self._counted(rows)]
            starts = np.flatnonzero(np.diff(rows[0], prepend=-1))
            repeated = len(starts) < len(rows[0])
            yield rows[0][starts], self.fold(rows, starts) if repeated else rows[2:]

    def _counted(self, rows: Integers) -> Mask:
        return ~np.isin(rows[1], np.concatenate(self.context.superseded))

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        """One value for each user. `rows` has positions, places and then the fields."""
        if self.options.repeats != Repeats.LAST:
            self._compare(rows[1:], starts)
        return rows[2:, np.append(starts[1:], len(rows[0])) - 1]

    def differs(self, row: list[int], other: list[int]) -> str:
        why = _("The column %(name)s has %(value)s, and the same user has %(other)s on %(place)s.")
        details = {"value": quoted(self.shown(*row[1:])), "other": quoted(self.shown(*other[1:]))}
        return why % {"name": quoted(self.name), "place": self.place(other[0]), **details}


class Conflicts(SkippedColumn):
    """Finds again the rows that a column has found to differ."""

    def __init__(self, column: Comparing, differing: list[Integers]) -> None:
        super().__init__(column.heading, column.context)
        self._column, self.cause, self.remedy = column, column.first_conflict, column.remedy
        pairs = np.concatenate(differing, axis=2)
        self._rows, self._others = pairs[:, :, np.argsort(pairs[0, 0])]

    def check(self, batch: Batch) -> Iterable[Fault]:
        places, known = self._column.places(batch), self._rows[0]
        found = np.minimum(np.searchsorted(known, places), len(known) - 1)
        for row in np.flatnonzero(known[found] == places).tolist():
            pair = (side[:, found[row]].tolist() for side in (self._rows, self._others))
            yield Fault(row, self._column.differs(*pair))
