"""A change before it is made: new values for some users, by name. It touches no database."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from django.utils import timezone
from pyroaring import BitMap

from core.scratch import Spill
from core.threads import in_order
from tags.attribute_types import CHOICE, TEXT
from tags.bitmaps import periods, planes, rows, valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import MOST_AS_ROARING, Bits, Integers
from tags.bitmaps.planes import Numbers
from tags.models import Kind
from tags.query.names import name_key
from tags.store.names import clean_event, clean_name

NOBODY = Bitmap()
_SPILL_FROM_BYTES = 1 << 20
_TEXTS_PER_PIECE = 256  # They take about as long to merge as one chunk of a bitmap.

# A part's number or, for a choice that may have none yet, its key.
Label = int | str
_Keep = Callable[[Any], Bits]


class Declared(NamedTuple):
    """A property that a write gives values."""

    name: str
    holds: str  # "number" or "text".
    personal: bool = False


@dataclass
class Assignment:
    """Each of `users` leaves every part of one target, then joins those listed in `parts`."""

    name: str
    users: Bitmap = field(default_factory=Bitmap)
    parts: dict[Label, Bitmap] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # Of the choices, by key.
    everyone: bool = False  # Every other user is written too, and left with nothing.
    holds: str = ""  # What kind of attribute it must be, unless it is only cleared.
    group: str = ""  # The tag group to put it in.
    grown: bool = False  # It is text only because it has too many values for a choice.
    # Of an event. The parts of its days are only added to.
    properties: dict[str, Declared] = field(default_factory=dict)  # By key.
    has_keys: bool = False
    key_name: str = ""  # The column of the keys, which earlier logs may have had as a property.
    occurrences: int = 0

    @property
    def numbered(self) -> list[int]:
        return [part for part in self.parts if isinstance(part, int)]

    def add_rows(
        self, positions: Integers, days: Integers, table: rows.Table, keep: _Keep | None = None
    ) -> None:
        """See `Draft.occurred`. `keep` gives a block in the form in which it is to wait."""
        users: dict[tuple[int, int], list[BitMap]] = defaultdict(list)

        def joined(number: int, day: int, block: Any) -> tuple[int, int, Any]:
            block = self.parts.get(periods.ROWS + day, NOBODY).chunk(number) | block
            return number, day, keep(block) if keep else block

        tasks = (partial(joined, *each) for each in rows.blocks(positions, days, table))
        for number, day, block in in_order(tasks) if keep else (task() for task in tasks):
            held = self.parts.get(periods.ROWS + day, NOBODY)
            self.parts[periods.ROWS + day] = Bitmap(held.chunks | {number: block})
            for part in (day, *periods.roll_ups(day)):
                users[part, number].append(block.sparse)
        for (part, number), sets in users.items():
            held = self.parts.get(part, NOBODY)
            bits = Bits(BitMap.union(*sets) if sets[1:] else sets[0])
            bits = bits if len(bits) <= MOST_AS_ROARING else Bits.of(bits.offsets())
            self.parts[part] = Bitmap(held.chunks | {number: held.chunk(number) | bits})
        self.users = self.parts.get(periods.EVER, NOBODY)
        self.has_keys |= bool(rows.keyed(table).any())
        self.occurrences += len(table)

    def write(self, users: Bitmap, parts: Mapping[Label, Bitmap]) -> None:
        if again := users & self.users:
            self.parts = {label: held - again for label, held in self.parts.items()}
        self.users |= users
        for label, joining in parts.items():
            self.parts[label] = self.parts.get(label, NOBODY) | joining


class Draft:
    """Where two calls write the same user, the later one wins."""

    def __init__(self, *, permanent: bool = False, began: datetime | None = None) -> None:
        self.permanent = permanent  # It only adds users and days, and no undo takes them away.
        self.keeps_suppression = False  # It takes nobody out of a suppressing tag.
        self.keeps_erased = False  # It leaves out the erased users that it names.
        self.began = began or timezone.now()  # Whoever is erased from then on stays erased.
        self.named = NOBODY
        self.retires_others = False  # `named` is the whole user base.
        self.assignments: dict[tuple[str, str], Assignment] = {}
        # Steps that complete it from what is stored. They run in the transaction that applies or
        # previews it, and write only users whom it names already.
        self.last_steps: list[Callable[[], None]] = []
        # These run in the transaction that made the change, with the change's number.
        self.afterwards: list[Callable[[int], None]] = []

    @property
    def touched(self) -> Bitmap:
        touched = self.named
        for assignment in self.assignments.values():
            if unnamed := assignment.users - touched:
                touched |= unnamed
        return touched

    @property
    def pieces(self) -> int:
        """How many chunks it writes, roughly."""
        assignments = self.assignments.values()
        texts = sum(len(each.users) for each in assignments if each.holds == TEXT.name)
        texts += sum(each.occurrences for each in assignments)
        bitmaps = [users for each in assignments for users in (each.users, *each.parts.values())]
        return sum(len(each.chunks) for each in (self.named, *bitmaps)) + texts // _TEXTS_PER_PIECE

    def without(self, users: Bitmap) -> "Draft":
        if not users:
            return self
        other = copy(self)
        other.named = self.named.without(users)
        other.assignments = {
            key: replace(
                each,
                users=each.users.without(users),
                parts={label: held.without(users) for label, held in each.parts.items()},
            )
            for key, each in self.assignments.items()
        }
        return other

    def name_users(self, users: Bitmap) -> None:
        """Make these users exist. A write that takes IDs names them all."""
        self.named |= users

    def assignment(self, kind: str, name: str) -> Assignment:
        key = (kind, name_key(name))
        if key not in self.assignments:
            clean = clean_event if kind == Kind.EVENT else clean_name
            self.assignments[key] = Assignment(clean(name))
        return self.assignments[key]

    def tag(self, name: str, add: Bitmap = NOBODY, remove: Bitmap = NOBODY) -> None:
        self.assignment(Kind.TAG, name).write(add | remove, {0: add})

    def clear_others(self, kind: str, name: str) -> None:
        """Take the tag or attribute from every user whom this draft does not give it."""
        self.assignment(kind, name).everyone = True

    def choose(
        self,
        name: str,
        values: Mapping[str, Bitmap],
        clear: Bitmap = NOBODY,
        holds: str = CHOICE.name,
    ) -> None:
        """Give users values of an attribute. No user may be under two different values."""
        assignment = self.assignment(Kind.ATTRIBUTE, name)
        assignment.holds = holds if values else assignment.holds
        parts: dict[Label, Bitmap] = {0: NOBODY}
        for value, users in values.items():
            key = name_key(value)
            if key not in assignment.spellings:
                assignment.spellings[key] = clean_name(value)
            parts[key] = parts.get(key, NOBODY) | users
            parts[0] |= users
        assignment.write(parts[0] | clear, parts)

    def measure(self, name: str, holds: str, positions: Integers, numbers: Numbers) -> None:
        """Give each of these distinct users their number or date. See `OrderedType`."""
        assignment = self.assignment(Kind.ATTRIBUTE, name)
        assignment.holds = holds
        parts = planes.split(positions, numbers)
        assignment.write(parts.get(0, NOBODY), dict(parts.items()))

    def write_texts(self, name: str, positions: Integers, texts: valued.Array) -> None:
        """Give each of these distinct users their text, which `TEXT.read` would accept.

        Many texts wait on disk. Give them a range of users at a time, so that few blocks are split.
        """
        if (np.diff(positions) < 0).any():
            order = np.argsort(positions)
            positions, texts = positions[order], texts.take(order)
        users, large = Bitmap.of(positions), texts.nbytes >= _SPILL_FROM_BYTES
        blocks: dict[Label, dict[int, Bits]] = defaultdict(dict)
        placed = list(valued.blocks(positions, texts))
        kept: list[valued.ValuedBits] = [block for *_, block in placed]
        if large and self._spill:  # Which is made here, before two threads want it.
            kept = list(in_order(partial(self._spilled, block) for block in kept))
        for (number, part, _block), block in zip(placed, kept, strict=True):
            blocks[part][number] = block
        assignment = self.assignment(Kind.ATTRIBUTE, name)
        assignment.holds = TEXT.name
        assignment.write(users, {0: users} | {part: Bitmap(each) for part, each in blocks.items()})

    def _spilled(self, block: valued.ValuedBits) -> valued.ValuedBits:
        packed = block.packed()
        fetch = partial(self._spill.get, self._spill.put(packed), len(packed))
        return type(block)(block.sparse, fetch)

    @cached_property
    def _spill(self) -> Spill:
        return Spill.lasting()

    def occurred(self, name: str, positions: Integers, days: Integers, table: rows.Table) -> None:
        """Add occurrences: the rows of a `rows.new_table`, each with its user and its day.

        No key may come twice, and all of one user's rows of one day must come in one call. Many
        rows wait on disk: give whole chunks of users where you can, so that no block is split.
        The caller names the users, and fills in the assignment's `properties`.
        """
        large = table.nbytes >= _SPILL_FROM_BYTES and self._spill
        keep = self._spilled if large else None
        self.assignment(Kind.EVENT, name).add_rows(positions, days, table, keep)

    def happened(self, name: str, day: int, users: Bitmap) -> None:
        """Add users to one day of an event, by its ordinal, with no occurrence."""
        assignment = self.assignment(Kind.EVENT, name)
        for part in (periods.BARE + day, day, *periods.roll_ups(day)):
            assignment.parts[part] = assignment.parts.get(part, NOBODY) | users
        assignment.users = assignment.parts[periods.EVER]
