"""The draft that a file comes to: as a table of users, a log, a list, or sets of users."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.formats import Format, Locate, binary_bitmaps
from tags.formats.source import Problem, Source
from tags.formats.table import MAX_NAMES
from tags.imports import log_signs, remedies
from tags.imports.columns.base import Column, Misjudged
from tags.imports.columns.tags import TagsColumn
from tags.imports.id_resolver import FIRST_PROVISIONAL
from tags.imports.integer_ids import IntegerIds, fewest_new_rows, without_made_up
from tags.imports.matching import MatchScan, name_no_newcomers
from tags.imports.options import Absent, Mode, Options, TagLists, check_tag, day_of
from tags.imports.planning import Plan
from tags.imports.rejects import Rejects
from tags.imports.reports import Counts
from tags.imports.scanning import Newcomers, Scan
from tags.models import Kind
from tags.query import program
from tags.query.names import name_key
from tags.query.tree import HasTag
from tags.segments import audiences
from tags.store import chunks, ids, names
from tags.store.drafts import Draft
from tags.store.integers import listed


class SetAside(NamedTuple):
    """What showed only once every row had been read, for the next pass to act on."""

    conflicts: tuple[Column, ...] = ()  # They find the rows in which one user's values differ.
    incomplete: frozenset[str] = frozenset()  # See `Scan`.
    outgrown: frozenset[int] = frozenset()  # The columns with too many values for a choice.
    hasty: bool = True  # No column has been misjudged by its first rows.


class UserSets(NamedTuple):
    """A file that holds sets of users rather than rows."""

    format: Format
    source: Source

    def read(self, options: Options, locate: Locate) -> dict[str, Bitmap]:
        """The users under each name: by ID below 2^32, and the others by position."""
        if options.columns or options.into or options.id_column or options.event_column:
            raise Refusal(_("A file in the %s format has no columns to choose.") % self.format.name)
        if options.match_attribute:
            raise Problem(_("The file holds only IDs, with nothing to match."), remedies.MATCH)
        if options.is_log and not options.day:
            raise Problem(_("The file holds users, without their dates."), remedies.DAY)
        name = options.event if options.is_log else options.tag
        return self.format.read_sets(self.source, name, locate)


def from_plan(
    plan: Plan, aside: SetAside, locate: Locate, integers: IntegerIds, rejects: Rejects | None
) -> tuple[Draft, Counts] | SetAside:
    """Scan the rows. If it finds more to set aside, the table must be planned and read again."""
    options, newcomers = plan.layout.options, Newcomers(plan.layout.options)
    lists_tags = any(isinstance(column, TagsColumn) for column in plan.columns)
    together = lists_tags and options.tags == TagLists.REPLACE and options.skip_bad_rows
    if rejects:
        rejects.begin_table(plan.rows.table, plan.layout, plan.columns)
    columns, incomplete = [*aside.conflicts, *plan.columns], aside.incomplete if together else None
    scanner = MatchScan if options.match_attribute else Scan
    scan = scanner(plan.rows, plan.layout, columns, newcomers, rejects, incomplete)
    try:
        users = scan.run(locate, integers, plan.spill)
    except Misjudged:
        return aside._replace(hasty=False)
    if outgrown := {column.index for column in plan.columns if column.outgrown}:
        return aside._replace(outgrown=aside.outgrown | outgrown)
    counts, conflicts = replace(scan.counts, users=len(users)), list[Column]()
    if options.is_list:
        draft = _listing({options.tag or "": users}, options)
        if options.mode == Mode.REPLACE and scan.spared:
            draft.last_steps.append(partial(_keep, draft, options.tag or "", scan.spared - users))
    else:
        draft = Draft()
        draft.name_users(users)
    for column in plan.columns:
        notes, differing, days = column.write(draft)
        counts = replace(counts, notes=[*counts.notes, *notes], days=days or counts.days)
        if differing:
            log_signs.ask_if_repeating(plan.layout, counts.applied, counts.users, differing.cause)
            if not options.skip_bad_rows:
                raise Problem(differing.cause, differing.remedy)
            conflicts.append(differing)
    counts = newcomers.settle(draft, users, replace(counts, properties=_properties(draft)))
    if options.mode == Mode.REPLACE and counts.rejected and not users:
        raise Refusal(_("Every row is rejected, so the tag would be emptied. Check the file."))
    if options.mode == Mode.REPLACE and counts.unmatched and not users:
        raise Problem(_("No row matches a user, so the tag would be emptied."), remedies.MATCH)
    if conflicts or scan.incomplete != aside.incomplete:
        return aside._replace(
            conflicts=(*aside.conflicts, *conflicts), incomplete=frozenset(scan.incomplete)
        )
    if options.absent == Absent.CLEAR:
        _clear_absent(draft, plan.columns, users, scan.spared)
    draft.name_users(scan.spared)
    if options.match_attribute:
        name_no_newcomers(draft, options)
    return _finished(draft, counts, options)


def from_sets(
    content: UserSets,
    options: Options,
    locate: Locate,
    integers: IntegerIds,
    rejects: Rejects | None,
) -> tuple[Draft, Counts]:
    """Each user in a set counts as a row."""
    newcomers, large = Newcomers(options), _LargeIds()
    sets = content.read(options, large if options.known_only else locate)
    for name in sets:
        check_tag(name, options)
    rows = sum(map(len, sets.values()))
    if options.known_only:
        known = newcomers.users | Bitmap.of(listed(newcomers.users))
        if rejects:
            rejects.begin_bitmap(options)
            large.list_strangers(sets, known, rejects)
        sets = {name: users & known for name, users in sets.items()}
    counts = Counts(rows, rows - sum(map(len, sets.values())), users=len(_union(sets)))
    sets = {name: newcomers.compare_set(users) for name, users in sets.items()}
    most = binary_bitmaps.most_rows(content.source.size)
    binary_bitmaps.refuse_above(most, fewest_new_rows(_union(sets)), _("new scattered IDs"))
    located = integers.locator(_union(sets))
    sets = {name: located(users) for name, users in sets.items()}
    draft = _listing(sets, options)
    return _finished(draft, newcomers.settle(draft, _union(sets), counts), options)


def _listing(lists: Mapping[str, Bitmap], options: Options) -> Draft:
    """For tags by name, or for one day of an event."""
    draft = Draft()
    for tag, users in lists.items():
        if options.mode == Mode.REMOVE:
            draft.tag(tag, remove=without_made_up(users))
            continue
        draft.name_users(users)
        if options.event is not None:
            draft.happened(options.event, day_of(options), users)
            continue
        draft.tag(tag, add=users)
        if options.mode == Mode.REPLACE:
            draft.clear_others(Kind.TAG, tag)
    return draft


def _clear_absent(draft: Draft, columns: Sequence[Column], users: Bitmap, spared: Bitmap) -> None:
    """A user whose row is rejected is not absent. Nor is one whose cell is blank."""
    if not users:
        raise Refusal(_("The file names no user, so everyone would lose their values."))
    cleared = {key: each.name for key, each in draft.assignments.items() if key[0] != Kind.EVENT}
    for column in (each for each in columns if isinstance(each, TagsColumn)):
        cleared |= {(Kind.TAG, name_key(name)): name for name in column.given_earlier()}
    for (kind, key), name in cleared.items():
        with reading():
            for target in names.find_targets(kind, [key]).values():
                absent = chunks.bitmap(program.Source(target)) - users - spared
                draft.assignment(kind, name).write(absent, {})


def _keep(draft: Draft, tag: str, spared: Bitmap) -> None:
    """A user whose row is rejected is not absent from the list, so their tag stays as it is."""
    if names.find_targets(Kind.TAG, [name_key(tag)]):
        draft.tag(tag, add=audiences.members(HasTag(tag), spared))


def _finished(draft: Draft, counts: Counts, options: Options) -> tuple[Draft, Counts]:
    if sum(kind == Kind.TAG for kind, _key in draft.assignments) > MAX_NAMES:
        raise Refusal(_("The file has over %s tags. Split it.") % f"{MAX_NAMES:,}")
    if options.retire_absent and not counts.users:
        raise Refusal(_("The file has no users, so everyone would retire. Check the file."))
    draft.retires_others = options.retire_absent
    draft.keeps_suppression = not (options.lift_suppression or options.mode == Mode.REMOVE)
    draft.keeps_erased = bool(options.match_attribute) or not options.allow_erased
    return draft, counts


def _properties(draft: Draft) -> dict[str, dict[str, str]]:
    written = (each for each in draft.assignments.values() if each.properties)
    return {event.name: {p.name: p.holds for p in event.properties.values()} for event in written}


def _union(sets: Mapping[str, Bitmap]) -> Bitmap:
    return reduce(or_, sets.values(), Bitmap())


class _LargeIds:
    """Finds the IDs from 2^32 up without storing any. It keeps the unknown ones, to list them."""

    def __init__(self) -> None:
        self._unknown = array("Q")

    def __call__(self, texts: Sequence[str]) -> Integers:
        positions = ids.find(texts)
        missing = np.flatnonzero(positions == ids.UNKNOWN)
        positions[missing] = FIRST_PROVISIONAL + len(self._unknown) + np.arange(len(missing))
        self._unknown.extend(int(texts[at]) for at in missing.tolist())
        return positions

    def list_strangers(self, lists: dict[str, Bitmap], known: Bitmap, rejects: Rejects) -> None:
        reason = _("There is no such user.")
        for tag, users in lists.items():
            for number, bits in sorted((users - known).chunks.items()):
                at = positions_of(number, bits)
                if at[0] < FIRST_PROVISIONAL:
                    texts = ids.ids_at(at)
                else:
                    texts = [str(self._unknown[n]) for n in (at - FIRST_PROVISIONAL).tolist()]
                for text in texts:
                    rejects.row("", reason, [text, tag])
