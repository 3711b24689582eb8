"""Columns that become tags: yes and no, lists of tag names, and flag bits."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import batches, insert
from core.errors import Refusal, quoted
from tags.attribute_types import vocabulary
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.catalogue import suppression
from tags.formats.source import Problem
from tags.formats.table import Batch, Cells, mask
from tags.imports import remedies
from tags.imports.columns.base import (
    Column,
    Fault,
    Heading,
    ImportContext,
    Owners,
    SingleValued,
    Written,
    rows_holding,
)
from tags.imports.columns.cells import BLANK, Names, absent, grouped, pairs, plain, without_nulls
from tags.imports.options import ASK, TagLists
from tags.models import ColumnTag, Kind
from tags.query.names import name_key
from tags.store import blobs, chunks, names
from tags.store.drafts import NOBODY, Draft
from tags.store.names import clean_name

_NO, _YES = 0, 1
_UNANSWERED = ("na", "n/a", "<na>", "nan", "none")  # As R and Python write a missing answer.
_BETWEEN = "[,;|，、；\n]"
# As JSON, Python and PostgreSQL print a list. "[VIP]" is only a name.
_ARRAY = r"""^(\[([^\[\]]*["',][^\[\]]*)?\]|\{[^{}]*\})$"""
_JSON_ARRAY = r'^\[\s*"(?:[^"\\]|\\.)*"(?:\s*,\s*"(?:[^"\\]|\\.)*")*\s*\]$'
_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^,\s][^,]*""")
# Folding costs something for each tag and chunk, so it waits for this many rows.
FOLD_AT = 12_000_000
MAX_BITS = 63
_WHOLE = re.compile(r"([0-9]{1,19})(?:[.,]0{1,2})?|(0x[0-9a-f]{1,16})")


class TagColumn(SingleValued):
    """Yes and no: a tag named after the column."""

    kind = "tag"
    label = gettext_lazy("Tag (yes or no)")
    target = Kind.TAG
    possible = True

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self._words: set[str] = set()  # The answers that occur, and the missing ones.

    def see(self, batch: Batch) -> None:
        cells = batch.cells(self.index)
        texts = plain(without_nulls(cells.distinct))
        fits = mask(pc.is_in(texts, pa.array(vocabulary.answers(vocabulary.PAIRED_ANSWERS))))
        blank = mask(pc.is_in(texts, pa.array(["", *_UNANSWERED])))
        self._words.update(texts.filter(fits | blank).to_pylist())
        self.tally.count(cells, mask(pc.is_in(texts, pa.array(vocabulary.answers([])))), blank)
        for word in self._meanings():
            self.tally.accept(word)
        self.possible = not self.tally.hopeless

    @property
    def suits(self) -> bool:
        # NO and NA alone are Norway and Namibia.
        said = {yes for word, yes in self._meanings().items() if word in self._words}
        return super().suits and (len(said) == 2 or self._words.isdisjoint(_UNANSWERED))

    def _meanings(self) -> dict[str, bool]:
        pairs = [
            pair for pair in vocabulary.PAIRED_ANSWERS if not self.guessed or {*pair} <= self._words
        ]
        return vocabulary.answers(pairs)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        keys = plain(without_nulls(cells.distinct)).to_pylist()
        known = dict.fromkeys(["", *_UNANSWERED], BLANK) | self._meanings()
        labels = np.array([known.get(key, BLANK) for key in keys], np.int64)
        reason = _("The column %(name)s is a tag, and %(value)s is neither yes nor no.")
        reasons = {
            code: reason % {"name": quoted(self.name), "value": quoted(cells.values[code])}
            for code, key in enumerate(keys)
            if key not in known
        }
        return self.labelled(cells, labels, reasons)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        yes = fields[0] == _YES
        draft.tag(self.into, add=Bitmap.of(positions[yes]), remove=Bitmap.of(positions[~yes]))

    def shown(self, *fields: int) -> str:
        return _("yes") if fields[0] == _YES else _("no")


class TagsColumn(Column):
    """Tag names, any number to a cell."""

    kind = "tags"
    label = gettext_lazy("Tag names")
    usual_names = ("tag", "tags", "标签")  # A column so named is of this kind.

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self.names = Names(self.name)
        self._held: dict[int, Bitmap] = {}
        self._waiting: list[Integers] = []

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        lists = _split(cells.distinct)
        listed = Cells(lists.flatten())
        labels, reasons = self.names.labels(without_nulls(listed.distinct).to_pylist())
        self._rows: Integers | slice = slice(None)
        codes = listed.codes[cells.codes] if len(listed.codes) == len(lists) else None
        if codes is None:  # Some cell has several names: make a row of each.
            spread = type(lists).from_arrays(lists.offsets, listed.codes).take(cells.codes)
            self._rows = pc.list_parent_indices(spread).to_numpy()
            codes = spread.flatten().to_numpy()
        self._labels = labels[codes]
        return (
            fault._replace(row=int(np.arange(len(batch))[self._rows][fault.row]))
            for fault in rows_holding(codes, reasons, self.name)
        )

    def take(self, owners: Owners) -> None:
        self._waiting.append(pairs(self._labels, owners.positions[self._rows]))
        if sum(map(len, self._waiting)) >= FOLD_AT:
            self._fold()

    def write(self, draft: Draft) -> Written:
        if self._waiting:
            self._fold()
        for label, users in self._held.items():
            draft.tag(self.names.spellings[label], add=users)
        given = {name_key(self.names.spellings[label]): held for label, held in self._held.items()}
        lists = _TagLists(draft, self.into, given)
        draft.afterwards.append(lists.remember)
        if self.options.tags == TagLists.REPLACE:
            lists.take_away(only_given=True)  # So that a large draft can be stored ahead.
            draft.last_steps.append(lists.take_away)
        elif self.options.tags == ASK:
            draft.last_steps.append(partial(lists.ask, lifting=self.options.lift_suppression))
        return Written()

    def given_earlier(self) -> list[str]:
        """The names of the tags that a column of this name has given."""
        given = ColumnTag.objects.filter(source=_source(self.into)).exclude(tag__key=None)
        return list(given.values_list("tag__name", flat=True))

    def _fold(self) -> None:
        paired, self._waiting = np.concatenate(self._waiting), []
        for label, users in grouped(paired).items():
            if label != BLANK:
                self._held[label] = self._held.get(label, NOBODY) | users


def _split(cells: pa.Array) -> pa.ListArray:
    """The names in each cell. Those of a JSON array are whole, whatever they hold."""
    arrays = mask(pc.match_substring_regex(cells, _JSON_ARRAY))
    lists = pc.split_pattern_regex(_without_arrays(pc.if_else(arrays, "", cells)), _BETWEEN)
    if not arrays.any():
        return lists
    whole = pa.array(map(_names_in, cells.filter(arrays).to_pylist()), lists.type)
    order = np.where(arrays, len(lists) + np.cumsum(arrays) - 1, np.arange(len(lists)))
    return pa.concat_arrays([lists, whole]).take(order)


def _names_in(array: str) -> list[str]:
    return [_unquoted(item) for item in _ITEM.findall(array[1:-1])]


def _without_arrays(cells: pa.Array) -> pa.Array:
    arrays = pc.match_substring_regex(cells, _ARRAY)
    if not pc.any(arrays).as_py():
        return cells
    names = (",".join(_names_in(cell)) for cell in cells.filter(arrays).to_pylist())
    return pc.replace_with_mask(cells, arrays, pa.array(names))


def _unquoted(item: str) -> str:
    try:
        return json.loads(item).encode().decode() if item[0] == '"' else item.strip("'")
    except ValueError:  # Which includes half of a surrogate pair.
        return item.strip('"')


def _source(column: str) -> str:
    return hashlib.sha256(name_key(column).encode()).hexdigest()


class _TagLists:
    """A column of tag names as the whole truth: users lose those of its tags that a cell omits.

    `given` has, by key, the users to whom the column gives each tag in this draft.
    """

    def __init__(self, draft: Draft, column: str, given: Mapping[str, Bitmap]) -> None:
        self._draft, self._column, self._given, self._users = draft, column, given, draft.named
        self._source = _source(column)

    def remember(self, change: int) -> None:
        insert(
            "INSERT INTO tags_columntag (source, tag_id, key, created_in) VALUES {}"
            " ON CONFLICT (source, tag_id) DO UPDATE SET key = excluded.key, created_in = NULL",
            (
                (self._source, tag, key, change)
                for key, tag in names.find_targets(Kind.TAG, self._given).items()
            ),
        )

    def take_away(self, *, only_given: bool = False) -> None:
        for key, (name, users) in self._concerned().items():
            if key in self._given or not only_given:
                assignment = self._draft.assignment(Kind.TAG, name)
                # Many tags share the one bitmap of all the file's users.
                assignment.users = users if users is self._users else users | assignment.users

    def ask(self, *, lifting: bool) -> None:
        concerned = self._concerned()
        kept = () if lifting else suppression.tag_keys()
        stored = names.find_targets(Kind.TAG, concerned.keys() - {*kept})
        for some in batches(stored.items(), 500):
            keys = {tag: key for key, tag in some}
            for (tag, number), refs in chunks.parts_by_chunk(keys, self._users.chunks).items():
                name, users = concerned[keys[tag]]
                losing = blobs.load([refs[0]])[0] & users.chunk(number)
                if written := self._draft.assignments.get((Kind.TAG, keys[tag])):
                    losing -= written.users.chunk(number)
                if losing:
                    cause = _(
                        "Some users have the tag %(tag)s, which their cell in %(name)s omits."
                    )
                    details = {"tag": quoted(name), "name": quoted(self._column)}
                    raise Problem(cause % details, remedies.TAG_LISTS)

    def _concerned(self) -> dict[str, tuple[str, Bitmap]]:
        """By key, each tag that the column gives or gave: its name, and who may lose it."""
        found = {k: (self._draft.assignments[Kind.TAG, k].name, self._users) for k in self._given}
        earlier = ColumnTag.objects.filter(source=self._source).exclude(tag__key=None)
        for key, name, called in earlier.values_list("tag__key", "tag__name", "key"):
            # A cell that has a tag's former name does not omit it.
            spared = NOBODY if called == key else self._given.get(called, NOBODY)
            found[str(key)] = name, self._users - spared if spared else self._users
        return found


def bit_names(argument: str) -> list[str]:
    return re.split("[,，]", argument)


class MaskColumn(SingleValued):
    """Flag bits: a group of tags named after the column."""

    kind = "mask"
    label = gettext_lazy("Flag bits (a tag group)")

    def settle(self, decimal_marks: Sequence[str]) -> str:
        tags = bit_names(self.argument)
        keys = {*map(name_key, tags)} - {""}
        if len(keys) < len(tags) or len(tags) > MAX_BITS:
            cause = _("The column %(name)s needs a different tag for each of up to %(limit)s bits.")
            details = {"name": quoted(self.name), "limit": MAX_BITS}
            raise Problem(cause % details, remedies.MASK, self.name)
        try:
            self._group, self._tags = clean_name(self.into), [clean_name(tag) for tag in tags]
        except Refusal as refusal:
            raise Problem(str(refusal), remedies.MASK, self.name) from None
        return ""

    def targets(self) -> list[tuple[str, str]]:
        return [(Kind.TAG, tag) for tag in self._tags]

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        texts, most = plain(cells.distinct), 2 ** len(self._tags) - 1
        blank, masks, reasons = absent(texts), np.full(len(texts), BLANK), {}
        reason = _("In the column %(name)s, %(value)s is not a whole number from 0 to %(most)s.")
        for code, text in enumerate(texts.to_pylist()):
            found = _WHOLE.fullmatch(text)
            if found and (bits := int(found[1]) if found[1] else int(found[2], 16)) <= most:
                masks[code] = bits
            elif not blank[code]:
                details = {"name": quoted(self.name), "value": quoted(cells.values[code])}
                reasons[code] = reason % {"most": most, **details}
        return self.labelled(cells, masks, reasons)

    def write(self, draft: Draft) -> Written:
        for tag in self._tags:
            draft.assignment(Kind.TAG, tag).group = self._group
        return super().write(draft)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        users = Bitmap.of(positions)
        for bit, tag in enumerate(self._tags):
            having = Bitmap.of(positions[fields[0] >> bit & 1 == 1])
            draft.tag(tag, add=having, remove=users - having)

    def shown(self, *fields: int) -> str:
        return str(fields[0])
