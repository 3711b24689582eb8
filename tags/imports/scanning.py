"""The passes over a table: a survey for the plan, then a scan that accepts or rejects each row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from core.scratch import Spill
from jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.catalogue import suppression
from tags.formats import Locate
from tags.formats.source import Problem
from tags.formats.table import Batch, Mask, Table, mask
from tags.imports import remedies
from tags.imports.columns.base import Column, Fault, Owners
from tags.imports.columns.cells import matching
from tags.imports.id_cells import ClosingRows, IdCells, Ids
from tags.imports.id_resolver import IdResolver
from tags.imports.integer_ids import IntegerIds
from tags.imports.options import Absent, Lookalikes, Options
from tags.imports.rejects import Rejects
from tags.imports.reports import Counts, Layout
from tags.models import FIRST_DICTIONARY_POSITION, Kind
from tags.store import ids as dictionary
from tags.store.drafts import Draft
from tags.store.id_rows import any_unfolded
from tags.store.match_keys import match_key
from tags.users import lookalikes

# In an installation whose IDs are all in their folded form, only these can be lookalikes.
_UNFOLDED = r"""^[0='`"]|\p{Lu}|^[0-9]+[,. '\x{a0}\x{202f}]"""
Checks = list[Iterable[Fault]]  # Each yields its faults in the order of the rows.
Located = Iterator[tuple[Batch, Integers]]

_REASONS_SHOWN = 5
_SURVEYED, _SCANNED, LOCATED = 0.18, 0.54, 0.9  # Where each pass ends on the progress bar.


class Newcomers(lookalikes.Lookalikes):
    """Finds a file's unknown IDs, and those that nearly match a user's, such as 123 for 00123."""

    def __init__(self, options: Options) -> None:
        super().__init__(same=options.lookalikes == Lookalikes.SAME)
        self._options = options
        self._ambiguous: dict[str, str] = {}  # Why, by ID.
        self.strangers = 0  # The rows that were left out as unknown.

    @cached_property
    def _any_unfolded(self) -> bool:
        return self._same or any_unfolded()  # An erased ID is not in the dictionary.

    def unknown(self, ids: Ids) -> Mask:
        """For each row, whether its ID is no user's. An erased one is left out as such, later."""
        unknown = ~self.users.holds(ids.found)
        texts = ids.written(unknown).to_pylist()
        erased = lookalikes.erased_among({t for t in texts if not dictionary.NOT_TEXT.search(t)})
        unknown[np.flatnonzero(unknown)] = [text not in erased for text in texts]
        return unknown

    def compare(self, ids: Ids) -> pa.Array | None:
        """Find the lookalikes. Returns the rows' IDs anew, if some are to be taken for others.

        If none is to be, the text IDs wait for `comparing` or `compare_rejected`.
        """
        if not (self._same or self.known):
            return None
        texts = ids.valid_texts() if self._same else ids.texts[:0]
        if self._any_unfolded:
            plain = ids.numbers[ids.numbers != dictionary.UNKNOWN]
            new = pa.array(plain[~self.users.holds(plain)]).unique()
            texts = pa.concat_arrays([texts, new.cast(pa.string())])
        else:
            texts = texts.filter(pc.match_substring_regex(texts, _UNFOLDED))
        if not (meant := self._meant(texts.to_pylist())):
            return None
        written = ids.written()
        which = pc.index_in(written, pa.array(meant, pa.string()))
        return pc.coalesce(pa.array(meant.values(), pa.string()).take(which), written)

    def comparing(self, locate: Locate) -> Locate:
        """Compares the text IDs that it locates, by when they are sorted and few are left new."""

        def located(texts: Sequence[str]) -> Integers:
            positions = locate(texts)
            if self.known:
                self._compare_new(list(compress(texts, (~self.known.holds(positions)).tolist())))
            return positions

        return locate if self._same else located

    def compare_rejected(self, ids: Ids, rows: list[int]) -> None:
        if self.known and not self._same:
            texts = ids.valid_texts(rows).to_pylist()
            self._compare_new(list(compress(texts, ~self.known.holds(dictionary.find(texts)))))

    def _compare_new(self, texts: list[str]) -> None:
        if not self._any_unfolded:
            texts = list(compress(texts, matching(pa.array(texts, pa.string()), _UNFOLDED)))
        if texts:
            self.among_new(texts)

    def compare_set(self, users: Bitmap) -> Bitmap:
        """The same for a bitmap file. Below 2^32 the set holds IDs, and from there positions."""
        if not self._any_unfolded:
            return users
        meant: dict[str, str] = {}
        for number, bits in (users - self.users).chunks.items():
            if (positions := positions_of(number, bits))[0] < FIRST_DICTIONARY_POSITION:
                meant |= self._meant(list(map(str, positions.tolist())))
        for reason in self._ambiguous.values():
            raise Refusal(reason)
        return (users - Bitmap.of(list(map(int, meant)))) | dictionary.found(list(meant.values()))

    def faults(self, ids: Ids) -> Iterable[Fault]:
        if self._ambiguous:
            written = ids.written()
            doubtful = mask(pc.is_in(written, pa.array(self._ambiguous, pa.string())))
            for row in np.flatnonzero(doubtful).tolist():
                yield Fault(row, self._ambiguous[written[row].as_py()])

    def settle(self, draft: Draft, listed: Bitmap, counts: Counts) -> Counts:
        """Once the users are `listed`: ask about the lookalikes, or add them to the counts."""
        if not self.count:
            return counts
        new_ids = len(listed - self.users) + self.strangers
        keys = suppression.tag_keys()
        suppressing = any((Kind.TAG, key) in draft.assignments for key in keys)
        # With `retire_absent`, the user whom a lookalike means would be retired.
        loses = self._options.retire_absent or self._options.absent == Absent.CLEAR
        matter = loses or self.matter(new_ids, suppressing=suppressing)
        if matter and not self._options.lookalikes:
            raise Problem(str(self), remedies.LOOKALIKES)
        taken = _("They count as those users.") if self._same else _("They count as new users.")
        return replace(counts, lookalikes=self.count, notes=[*counts.notes, f"{self} {taken}"])

    def _meant(self, texts: list[str]) -> dict[str, str]:
        meant: dict[str, str] = {}
        for text, alike in self.find(texts).items() if texts else ():
            try:
                meant |= {text: lookalikes.the_one(text, alike)} if self._same else {}
            except Refusal as refusal:
                self._ambiguous[text] = str(refusal)
        return meant


class Rows:
    """A table's rows with their ID cells cleaned, and without the totals that close a report."""

    def __init__(
        self, table: Table, id_column: int, progress: Progress, date_column: int | None = None
    ) -> None:
        self.table, self.id_column = table, id_column
        self.id_cells, self.closing = IdCells(table, id_column), ClosingRows(id_column, date_column)
        self._progress, self._done = progress, 0.0

    def batches(self, until: float) -> Iterator[Batch]:
        start = self._done
        batches = map(self.id_cells.cleaned, self.table.batches())
        for batch in batches if self.table.exact else self.closing.left_out(batches):
            yield batch
            self._done = start + (until - start) * batch.share
            self._progress(self._done)

    def survey(self, options: Options) -> Iterator[Batch]:
        """A first look at the cells, without the rows that are rejected whatever they hold."""
        for batch in self.batches(until=_SURVEYED):
            if options.skip_bad_rows:
                bad = _reasons(self.checks(batch, Ids(batch, self.id_column)))
                batch = batch.without(list(bad))
            if len(batch):
                yield batch

    def checks(self, batch: Batch, ids: Ids, newcomers: Newcomers | None = None) -> Checks:
        """What can be wrong with a row, however its columns are read."""
        ambiguous = newcomers.faults(ids) if newcomers else ()
        of_ids = [ids.faults(), self.id_cells.faults(ids), self.id_cells.remarks(batch), ambiguous]
        return [*of_ids, self.closing.faults(batch), surplus_cells(batch)]

    def advance(self, share: float) -> None:
        """Report a share of the locating of IDs that follows the scan."""
        self._progress(self._done + (LOCATED - self._done) * share)


class Scan:
    """One pass. Without `newcomers`, the IDs are not compared with the users that there are.

    Where a column of tags is the whole truth, a user's rows stand or fall together, since some of
    them alone would take away the others' tags. `incomplete` then has the match keys of the users
    with a rejected row, as far as earlier passes found them.
    """

    def __init__(
        self,
        rows: Rows,
        layout: Layout,
        columns: Sequence[Column] = (),
        newcomers: Newcomers | None = None,
        rejects: Rejects | None = None,
        incomplete: frozenset[str] | None = None,
    ) -> None:
        self._rows, self._columns = rows, columns
        self._layout, self._options = layout, layout.options
        self._newcomers, self._rejects, self._incomplete = newcomers, rejects, incomplete
        self.spared = Bitmap()  # Users whom a rejected row names. They are not absent.
        self.incomplete = set(incomplete or ())  # With those that this pass has found.
        self._read, self._rejected, self._rejections, self._doubt = 0, 0, list[str](), ""

    @property
    def counts(self) -> Counts:
        notes = [*filter(None, [self._doubt]), *self._rows.closing.notes]
        return Counts(self._read, self._rejected, self._rejections, notes=notes)

    def run(self, locate: Locate, integers: IntegerIds, spill: Spill) -> Bitmap:
        """Give every accepted row to the columns, and return the users."""
        users, locate = Bitmap(), self._newcomers.comparing(locate) if self._newcomers else locate
        for batch, positions in self._located(locate, integers, spill):
            owners = Owners(batch, integers.positions(positions))
            for column in self._columns:
                column.take(owners)
            users |= owners.users
        return users

    def _located(self, locate: Locate, integers: IntegerIds, spill: Spill) -> Located:
        """The rows with their plain integers, and with the positions of their other IDs."""
        resolver, any_text = IdResolver(spill), False
        for batch, ids in self.accepted():
            any_text = any_text or bool(len(ids.texts))
            ready = integers.note(ids.numbers) and not any_text
            if ready and not resolver.runs:
                yield batch, ids.numbers
                continue
            resolver.add(batch, ids)  # Once one batch waits all do, to stay in order.
            if ready:
                yield from self._checked_again(resolver.located(locate, lambda share: None))
                resolver = IdResolver(spill)
        integers.settle(lambda share: self._rows.advance(0 if any_text else 0.8 * share))
        yield from self._checked_again(resolver.located(locate, self._rows.advance))

    def _checked_again(self, located: Located) -> Located:
        for batch, positions in located:
            self._check_again(batch)
            yield batch, positions

    def accepted(self) -> Iterator[tuple[Batch, Ids]]:
        """Each batch comes with the columns' `check` just done."""
        id_column = self._rows.id_column
        for batch in self._rows.batches(until=_SCANNED):
            ids = Ids(batch, id_column)
            if mask(pc.equal(ids.texts, "")).any():  # Only a row with no ID can be empty.
                batch = batch.only(batch.filled_rows())
                ids = Ids(batch, id_column)
            if not len(batch):
                continue
            self._read += len(batch)
            if self._newcomers and (meant := self._newcomers.compare(ids)) is not None:
                batch = self._rows.id_cells.respelled(batch, meant)
                ids = Ids(batch, id_column)
            rejected = self._judge(batch, ids)
            if self._incomplete is not None:
                self.incomplete.update(map(match_key, ids.written(list(rejected)).to_pylist()))
                rejected = _rows_of(self._incomplete, ids) | rejected
            if rejected:
                self._reject(batch, rejected)
                if self._newcomers:
                    self._newcomers.compare_rejected(ids, list(rejected))
                if not len(batch := batch.without(list(rejected))):
                    continue
                ids = Ids(batch, id_column)
                self._check_again(batch)
            self._doubt = self._doubt or self._rows.id_cells.doubt(batch, ids)
            yield batch, ids

    def _judge(self, batch: Batch, ids: Ids) -> dict[int, str]:
        """The rows to reject, and why."""
        row_checks = partial(self._rows.checks, batch, ids, self._newcomers)
        checks = [*row_checks(), *(column.check(batch) for column in self._columns)]
        rejected: dict[int, str] = {}
        if self._newcomers and self._options.known_only:  # A stranger's other cells do not matter.
            unknown = self._newcomers.unknown(ids)
            unknown[list(_reasons(row_checks()))] = False
            reason = _("There is no user %s.")
            rows = np.flatnonzero(unknown)
            texts = batch.columns[self._rows.id_column].take(rows).to_pylist()
            for row, text in zip(rows.tolist(), texts, strict=True):
                rejected[row] = reason % quoted(text.strip())
            self._newcomers.strangers += len(set(texts))
            checks = [(fault for fault in check if not unknown[fault.row]) for check in checks]
        rejected |= self._bad_rows(batch, checks)
        if self._newcomers and rejected and self._options.is_whole:
            positions = ids.found[list(rejected)]
            self.spared |= Bitmap.of(positions[self._newcomers.users.holds(positions)])
        return rejected

    def _bad_rows(self, batch: Batch, checks: Checks) -> dict[int, str]:
        """Unless they are to be left out, the first stops the import."""
        if self._options.skip_bad_rows:
            return _reasons(checks)
        _refuse_any(batch, checks, self._layout)
        return {}

    def _reject(
        self, batch: Batch, reasons: Mapping[int, str], unmatched: Mapping[int, str] | None = None
    ) -> None:
        """The `unmatched` rows are only written out with the others."""
        self._rejected += len(reasons)
        for row in sorted(reasons)[: _REASONS_SHOWN - len(self._rejections)]:
            self._rejections.append(_placed(batch, row, reasons[row]))
        if self._rejects and (reasons or unmatched):
            self._rejects.add(batch, {**reasons, **(unmatched or {})})

    def _check_again(self, batch: Batch) -> None:
        """A column takes the cells that it checked last."""
        for column in self._columns:
            column.check(batch)


def _rows_of(incomplete: frozenset[str], ids: Ids) -> dict[int, str]:
    if not incomplete:
        return {}
    written, keys = ids.written(), pc.utf8_lower(pa.array(incomplete, pa.string()))
    near = np.flatnonzero(mask(pc.is_in(pc.utf8_lower(written), keys))).tolist()
    reason = fallen_together()
    return {row: reason for row in near if match_key(written[row].as_py()) in incomplete}


def fallen_together() -> str:
    return _("Another row of this user is rejected, and their tags are replaced all at once.")


def surplus_cells(batch: Batch) -> Iterable[Fault]:
    reason = _(
        "The cell %s is beyond the last column. Put quotes around a value that holds the"
        " separator, or add the column to the header."
    )
    for row, cells in batch.surplus.items():
        yield Fault(row, reason % quoted(next(filter(None, map(str.strip, cells)))))


def _reasons(checks: Checks) -> dict[int, str]:
    """The first thing wrong with each bad row."""
    found: dict[int, str] = {}
    for check in checks:
        for fault in check:
            found.setdefault(fault.row, fault.reason)
    return found


def _placed(batch: Batch, row: int, reason: str) -> str:
    return _("On %(place)s: %(reason)s") % {"place": batch.place(row), "reason": reason}


def _refuse_any(batch: Batch, checks: Checks, layout: Layout) -> None:
    """Stop the import at the earliest bad row."""
    firsts = [fault for check in checks if (fault := next(iter(check), None))]
    if not firsts:
        return
    row, reason, name, remedy = min(firsts, key=lambda fault: fault.row)
    cause = _placed(batch, row, reason)
    if remedy:
        raise Problem(cause, remedy, name)
    if not name:
        raise Problem(cause, remedies.BAD_ROW)
    if advice := next(column.advice for column in layout.columns if column.name == name):
        raise Problem(f"{cause} {advice}", remedies.MISFIT, name)
    raise Problem(cause, remedies.BAD_VALUE, name)
