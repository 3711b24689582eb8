"""A log's other columns. Each is a property of every event whose rows fill it."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import listing, quoted
from tags.attribute_types import NUMBER, TEXT, TYPES, contacts
from tags.bitmaps import rows
from tags.bitmaps.bitmap import runs, stable_order
from tags.bitmaps.bits import Integers
from tags.formats.source import Problem, Remedy
from tags.formats.table import Batch
from tags.imports import remedies
from tags.imports.columns.base import Column, Fault, Heading, ImportContext, SkippedColumn, Written
from tags.imports.columns.cells import BLANK, MAX_TRACKED, Tally
from tags.imports.columns.event_names import EventNames
from tags.imports.columns.moments import is_date_name
from tags.imports.columns.property_values import NumberValues, TextValues
from tags.models import Kind
from tags.query.names import name_key
from tags.store import properties
from tags.store.drafts import Declared, Draft
from tags.store.properties import Known

PROPERTY = "property"  # The kind of one that is a number for some events, and text for others.
KINDS = {NUMBER.name: "number-property", TEXT.name: "text-property"}
LABELS = {
    KINDS[NUMBER.name]: gettext_lazy("Number property"),
    KINDS[TEXT.name]: gettext_lazy("Text property"),
}
_LEFT_OUT = ""  # What a deleted property holds.
_EVENTS_NAMED = 3


class PropertyColumn(Column):
    """For each event it holds what that event's stored property does, or else what suits its cells.

    `given` is the attribute type, if any, that the column's cells are known to be of.
    """

    def __init__(
        self, heading: Heading, context: ImportContext, events: EventNames, into: str, given: str
    ) -> None:
        super().__init__(heading, context)
        self.into, self.key, self._events = into, name_key(into), events
        self._numbers = NumberValues(heading, context)
        self._texts = TextValues(heading, context, given)
        if events.column is not None:  # Any row may bring another event.
            self._numbers.haste.saw_other()
        self._numbers.into = self._texts.into = into
        self._given = given and (NUMBER.name if given == NUMBER.name else TEXT.name)
        self._tallies: dict[int, Tally] = defaultdict(Tally)  # By event, as `_held` and `_filled`.
        self._held: dict[int, str] = {}
        self._filled: set[int] = set()
        self._read: dict[str, pa.Array] = {}

    @property
    def kind(self) -> str:  # type: ignore[override]
        """As far as the rows that it has seen show."""
        held = {self.holds_for(label) for label in self._filled} - {_LEFT_OUT}
        return PROPERTY if len(held) > 1 else KINDS[held.pop()] if held else SkippedColumn.kind

    @property
    def why(self) -> str:
        """What is worth saying about its kind."""
        held = {self._events.names[at]: self.holds_for(at) for at in sorted(self._filled)}
        if not any(held.values()):
            return _("its property has been deleted") if held else _("it is empty")
        if self.kind == PROPERTY:
            numbers = (quoted(name) for name, holds in held.items() if holds == NUMBER.name)
            return _("a number for %s, and text for others") % _some(numbers)
        if self._texts.are_dates and TEXT.name in held.values():
            return _("dates are kept as text, like 2024-03-01")
        return ""

    def holds_for(self, label: int) -> str:
        """Once it has seen the rows."""
        return self._certain(label) if self._is_certain(label) else self._guess(label)

    def _certain(self, label: int) -> str:
        if not (stored := self._events.properties(label).get(self.key)):
            return self._held.get(label, self._given)
        if self.chosen and stored.holds != self._given and not stored.deleted:
            cause = _("The property %(name)s of %(event)s already holds a %(kind)s.")
            about = {"name": quoted(self.into), "event": quoted(self._events.names[label])}
            about["kind"] = str(TYPES[stored.holds].label)
            raise Problem(cause % about, self._remedy(remedies.OTHER_PROPERTY), self.name)
        return _LEFT_OUT if stored.deleted else stored.holds

    def _is_certain(self, label: int) -> bool:
        return bool(self._given) or label in self._held or self._is_stored(label)

    def _is_stored(self, label: int) -> bool:
        return self.key in self._events.properties(label)

    def _guess(self, label: int) -> str:
        """Digits such as 20240301 are dates before they are numbers, as in a table."""
        dated = self._texts.are_dates and is_date_name(self.name)
        return NUMBER.name if self._tallies[label].suits and not dated else TEXT.name

    def _may_hold(self, label: int, holds: str) -> bool:
        return not self._is_certain(label) or self._certain(label) == holds

    @property
    def needs_more_rows(self) -> bool:
        if self._events.column is not None or not self._filled:
            return True
        if self._numbers.haste.satisfied and self.holds_for(0) == NUMBER.name:
            return False
        if not self._is_certain(0):
            return True
        holds = self._certain(0)
        return bool(holds) and self._reader(holds).needs_more_rows

    def _reader(self, holds: str) -> NumberValues | TextValues:
        return self._numbers if holds == NUMBER.name else self._texts

    @property
    def settled(self) -> dict[str, str]:
        return self._numbers.settled if self._holds_some(NUMBER.name) else {}

    def _holds_some(self, holds: str) -> bool:
        return any(self.holds_for(label) == holds for label in self._filled)

    def see(self, batch: Batch) -> None:
        labels = self._events.labels(batch)
        present = self._present(labels)
        if unfilled := [label for label in present if label not in self._filled]:
            filled = labels[self._texts.filled_rows(batch)]
            self._filled.update(np.intersect1d(unfilled, self._present(filled)).tolist())
        if self._texts.needs_more_rows and any(self._may_hold(at, TEXT.name) for at in present):
            self._texts.see(batch)
        counted = [label for label in present if self._may_hold(label, NUMBER.name)]
        if not counted or (all(map(self._is_certain, counted)) and self._numbers.settled):
            return
        if len(counted) < len(present) or labels.min() == BLANK:
            batch, labels = batch.only(rows := np.isin(labels, counted)), labels[rows]
        count = self._numbers.weighed(batch)
        for label, own in _by_label(labels):
            tally = self._tallies[label]
            if not self._is_certain(label) and (
                not count(tally, own) or tally.misfits > max(tally.fitting, MAX_TRACKED)
            ):
                self._held[label] = TEXT.name

    def _present(self, labels: Integers) -> list[int]:
        if self._events.column is None:
            return [0] * bool(len(labels))
        return np.flatnonzero(np.bincount(labels - BLANK)[1:]).tolist()

    def settle(self, decimal_marks: Sequence[str]) -> str:
        self._held = {label: self.holds_for(label) for label in self._filled}
        self.option = self._numbers.option if self._holds_some(NUMBER.name) else ""
        readers = (self._reader(holds) for holds in KINDS if self._holds_some(holds))
        return ", ".join(filter(None, (reader.settle(decimal_marks) for reader in readers)))

    def check(self, batch: Batch) -> Iterable[Fault]:
        labels, faults = self._events.labels(batch), []
        present, self._read = self._present(labels), {}
        for holds in KINDS:
            if not (own := [at for at in present if self._held.get(at) == holds]):
                continue
            wanted = None if len(own) == len(present) else np.isin(labels, own)
            self._read[holds], found = self._reader(holds).values(batch, wanted)
            faults.append(self._advised(found, labels, holds))
        return merge(*faults, key=lambda fault: fault.row)

    def _advised(self, faults: Iterable[Fault], labels: Integers, holds: str) -> Iterator[Fault]:
        for row, reason, *_rest in faults:
            label, remedy = int(labels[row]), remedies.BAD_PROPERTY
            if holds == NUMBER.name and label != BLANK and self._is_stored(label):
                about = {"name": quoted(self.into), "event": quoted(self._events.names[label])}
                said = _("The property %(name)s of %(event)s holds a %(kind)s. %(why)s")
                reason = said % (about | {"kind": NUMBER.label, "why": reason})
            elif holds == NUMBER.name:
                remedy = remedies.NEW_PROPERTY
            yield Fault(row, reason, self.name, self._remedy(remedy))

    def _remedy(self, remedy: Remedy) -> Remedy:
        return remedies.for_column(remedy, self.name, skip=SkippedColumn.kind, **KINDS)

    def taken(self, batch: Batch) -> dict[str, pa.Array]:
        """The cells just checked, as columns from which `values` can have them back."""
        if NUMBER.name in self._read:
            self._numbers.note_oddities(batch)
        return {self._column(holds): values for holds, values in self._read.items()}

    def _column(self, holds: str) -> str:
        return f"{holds} {self.index}"

    def values(self, label: int, table: pa.Table) -> pa.ChunkedArray | None:
        """Of rows of one event, unless they have none."""
        name = self._column(self._held.get(label, _LEFT_OUT))
        return table[name] if rows.filled(table, name).any() else None

    def declared(self, label: int, values: pa.ChunkedArray, so_far: Declared | None) -> Declared:
        if so_far:
            return so_far
        some = pc.unique(values.drop_null()[: contacts.SAMPLE]).to_pylist()
        texts = some if self._held[label] == TEXT.name else [f"{n.normalize():f}" for n in some]
        personal = any(contacts.is_contact_field(name, texts) for name in {self.name, self.into})
        return Declared(self.into.strip(), self._held[label], personal)

    def write(self, draft: Draft) -> Written:
        if self.guessed:  # Whoever calls them numbers takes them as they are.
            self._numbers.refuse_currencies(self._remedy(remedies.PROPERTY_CURRENCIES))
        return Written([*self._numbers.notes, *islice(self._near_numbers(), 1)])

    def _near_numbers(self) -> Iterator[str]:
        note = _(
            "The column %(name)s is kept as text, since %(value)s is not a number like others."
        )
        for label, tally in self._tallies.items():
            if self._held.get(label) == TEXT.name and tally.fitting > tally.misfits > 0:
                [(value, _rows)] = tally.by_value.most_common(1)
                yield note % {"name": quoted(self.name), "value": quoted(value)}


def _by_label(labels: Integers) -> Iterator[tuple[int, Integers | slice]]:
    if labels.min() == labels.max():
        return iter([(int(labels[0]), slice(None))])
    order = stable_order(labels)
    return ((label, order[run]) for label, run in runs(labels[order]))


def _some(names: Iterator[str]) -> str:
    return listing([*islice(names, _EVENTS_NAMED), *("…" for _name in islice(names, 1))])


def refuse_too_many(
    draft: Draft, event: str, stored: Mapping[str, Known], columns: Sequence[PropertyColumn]
) -> None:
    written = draft.assignments.get((Kind.EVENT, name_key(event)))
    new = [c for c in columns if written and c.key in written.properties and c.key not in stored]
    room = max(properties.MOST - sum(not each.deleted for each in stored.values()), 0)
    if surplus := new[room:]:
        flags = " ".join(f"--column {shlex.quote(f'{c.name}=skip')}" for c in surplus)
        cause = _("The event %(name)s may have %(limit)s properties, and would have %(more)s more.")
        details = {"name": quoted(event), "limit": properties.MOST, "more": len(surplus)}
        remedy = remedies.MANY_PROPERTIES
        remedy = remedy._replace(at_shell=str(remedy.at_shell) % flags)
        raise Problem(cause % details, remedy, surplus[0].name)
