"""The kinds of column, and which of them a column is read as."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from core.errors import Refusal, listing, quoted
from tags.attribute_types import TYPES
from tags.attribute_types.vocabulary import is_code_name, is_code_property
from tags.formats import typed_cells
from tags.formats.table import Batch
from tags.imports.columns import properties
from tags.imports.columns.attributes import ChoiceColumn, PlainColumn, VotingColumn
from tags.imports.columns.base import Column, Heading, ImportContext, SkippedColumn
from tags.imports.columns.cells import without_nulls
from tags.imports.columns.dates import DateColumn
from tags.imports.columns.event_names import EventNames
from tags.imports.columns.numbers import MaxColumn, MinColumn, NumberColumn, SumColumn
from tags.imports.columns.properties import PropertyColumn
from tags.imports.columns.tags import MaskColumn, TagColumn, TagsColumn
from tags.imports.columns.texts import TextColumn
from tags.imports.options import Options
from tags.models import Kind
from tags.query.names import name_key

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

# A guess takes the first that suits the column.
_GUESSED = (TagColumn, DateColumn, NumberColumn, ChoiceColumn, TextColumn)
_OTHERS = (SumColumn, MinColumn, MaxColumn, MaskColumn, SkippedColumn)
_COLUMNS: dict[str, Any] = {column.kind: column for column in (*_GUESSED, TagsColumn, *_OTHERS)}
_PROPERTY_TYPES = {  # What a kind of column says about its cells.
    **{kind: holds for holds, kind in properties.KINDS.items()},
    **{each.kind: each.holds for each in (NumberColumn, SumColumn, MinColumn, MaxColumn)},
    **{each.kind: each.holds for each in (DateColumn, TextColumn)},
    ChoiceColumn.kind: TextColumn.holds,
}
_AMOUNT = re.compile(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]+)?")
_TYPED = {
    TagColumn.kind: [pa.types.is_boolean],
    DateColumn.kind: [pa.types.is_date, pa.types.is_timestamp],
    NumberColumn.kind: [pa.types.is_integer, pa.types.is_decimal, pa.types.is_floating],
}


def kinds(*, of_log: bool = True) -> dict[str, "StrOrPromise"]:
    """What `--column NAME=KIND` takes, with labels. Every attribute type is among them."""
    return {
        **(properties.LABELS if of_log else {}),
        **{column.kind: column.label for column in (TagColumn, TagsColumn)},
        **{name: capfirst(each.label) for name, each in reversed(TYPES.items())},
        **{column.kind: column.label for column in _OTHERS},
    }


def candidates(
    heading: Heading, context: ImportContext, *, into: str, chosen: str, existing: Mapping[str, str]
) -> tuple[list[Column], str]:
    """The ways in which a column may be read, and why. Of several, `best` takes one.

    `existing` has what each kind of target named `into` holds.
    """
    if chosen:
        found, why = [chosen_kind(chosen, context.options)], _("as you chose")
    elif typed_cells.is_opaque(heading.type) and not _lists_tags(heading, into):
        found, why = [SkippedColumn.kind], _("it holds lists or bytes")
    elif existing:
        found = [holds or target for target, holds in sorted(existing.items(), reverse=True)]
        why = _("it already exists")
    else:
        found, why = _possible_kinds(heading, into), ""
    # A script that names a choice goes on working once that has grown into text.
    grown = heading.index in context.outgrown or existing.get(Kind.ATTRIBUTE) == TextColumn.kind
    if grown and ChoiceColumn.kind in found:
        found = [TextColumn.kind]
    columns = [_COLUMNS.get(k, partial(PlainColumn, holds=k))(heading, context) for k in found]
    for column in columns:
        column.into, column.argument = into, chosen.partition(":")[2]
        column.chosen, column.guessed = bool(chosen), not (chosen or existing)
    if len(columns) > 1 and not existing and columns[0].holds_codes:
        columns = [column for column in columns if not isinstance(column, VotingColumn)]
    return columns, why


def as_property(
    heading: Heading, context: ImportContext, events: EventNames, *, into: str, kind: str
) -> PropertyColumn:
    """`kind` is the one chosen for the column, if any, which may be an attribute's."""
    given = _PROPERTY_TYPES.get(kind, "")
    if not given:
        [likeliest, *others] = _possible_kinds(heading, heading.name)
        coded = any(map(is_code_property, (heading.name, into)))
        settled = heading.type is not None and (heading.is_text or not others)
        given = _PROPERTY_TYPES.get(likeliest, TextColumn.kind) if settled else ""
        given = TextColumn.kind if coded and given != DateColumn.kind else given
    column = PropertyColumn(heading, context, events, into, given)
    column.chosen, column.guessed = kind in properties.LABELS, kind not in _PROPERTY_TYPES
    return column


def _lists_tags(heading: Heading, into: str) -> bool:
    return heading.type == typed_cells.NAMES and name_key(into) in TagsColumn.usual_names


def chosen_kind(written: str, options: Options) -> str:
    name, colon, _argument = written.partition(":")
    kind, known = name_key(name), kinds(of_log=options.is_log)
    if kind not in known or (colon and kind != MaskColumn.kind):
        cause = _("There is no kind of column %(kind)s. The kinds are: %(kinds)s.")
        raise Refusal(cause % {"kind": quoted(written), "kinds": listing(known)})
    return kind


def _possible_kinds(heading: Heading, into: str) -> list[str]:
    """What a typed file says is not guessed again."""
    typed = heading.type is not None
    if found := [k for k, tests in _TYPED.items() if typed and any(t(heading.type) for t in tests)]:
        coded = found == [NumberColumn.kind] and any(map(is_code_name, (heading.name, into)))
        return [ChoiceColumn.kind, TextColumn.kind] if coded else found
    if name_key(into) in TagsColumn.usual_names:
        return [TagsColumn.kind]
    if heading.is_text:
        return [ChoiceColumn.kind, TextColumn.kind]
    return [column.kind for column in _GUESSED]


def is_filled(batch: Batch, index: int) -> bool:
    return bool(pc.any(pc.not_equal(without_nulls(batch.cells(index).distinct), "")).as_py())


def best(columns: Sequence[Column], *, filled: bool) -> tuple[Column, str, str]:
    """The best candidate once all have seen the rows, why if it is text or none, and a note."""
    found = _suited(columns) if filled else None
    passed_over = columns[: columns.index(found)] if found else columns
    near = (column for column in passed_over if column.tally.fitting > column.tally.misfits)
    objection = next((column.objection for column in near if column.objection), "")
    if found and not objection and _has_quoted_numbers(found):
        objection = _("the file has its numbers as strings. To compare them, make it a number")
    if found:
        note = _("The column %(name)s is read as a %(kind)s: %(why)s.")
        kind = kinds()[found.kind].lower()
        details = {"name": quoted(found.name), "kind": kind, "why": objection}
        return (
            found,
            found.why if isinstance(found, TextColumn) else "",
            objection and note % details,
        )
    skipped = SkippedColumn(columns[0].heading, columns[0].context)
    return skipped, objection or _("it is empty"), ""


def _has_quoted_numbers(column: Column) -> bool:
    sample = column.heading.sample if column.guessed and column.heading.is_text else ()
    return bool(sample) and all(map(_AMOUNT.fullmatch, sample)) and not column.holds_codes


def _suited(columns: Sequence[Column]) -> Column | None:
    suited = [column for column in columns if column.suits]
    number = next((column for column in suited if isinstance(column, NumberColumn)), None)
    # Ones and zeros with a rare 2 are counts, not answers with a mistake.
    tag = suited[0] if suited and isinstance(suited[0], TagColumn) else None
    if number and tag and number.tally.misfits < tag.tally.misfits:
        return number
    return next(iter(suited), None)
