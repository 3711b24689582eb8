"""A change before it is made: new values for some users, by name. It touches no database."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

import numpy as np
from django.utils import timezone

from core import threads
from core.scratch import Spill
from tags.attribute_types import CHOICE, TEXT
from tags.bitmaps import periods, planes, valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits, Integers
from tags.bitmaps.planes import Numbers
from tags.models import Kind
from tags.query.names import name_key
from tags.store.names import clean_name

NOBODY = Bitmap()
_SPILL_FROM_BYTES = 1 << 20
_TEXTS_PER_PIECE = 256  # They take about as long to merge as one chunk of a bitmap.

# A part's number or, for a choice that may have none yet, its key.
Label = int | str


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
            self.assignments[key] = Assignment(clean_name(name))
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
        kept = [block for *_, block in placed]
        if large:
            kept = list(map(self._spilled, kept, list(threads.in_order(b.packed for b in kept))))
        for (number, part, _block), block in zip(placed, kept, strict=True):
            blocks[part][number] = block
        assignment = self.assignment(Kind.ATTRIBUTE, name)
        assignment.holds = TEXT.name
        assignment.write(users, {0: users} | {part: Bitmap(each) for part, each in blocks.items()})

    def _spilled(self, block: valued.TextBlock, packed: bytes) -> valued.TextBlock:
        fetch = partial(self._spill.get, self._spill.put(packed), len(packed))
        return valued.TextBlock(block.sparse, fetch)

    @cached_property
    def _spill(self) -> Spill:
        return Spill.lasting()

    def happened(self, name: str, day: int, users: Bitmap) -> None:
        """Add users to one day of an event, by its ordinal."""
        assignment = self.assignment(Kind.EVENT, name)
        for part in (day, *periods.roll_ups(day)):
            assignment.parts[part] = assignment.parts.get(part, NOBODY) | users
        assignment.users = assignment.parts[periods.EVER]
