"""Taking erased users' IDs and texts out of stored queries: `email = "ann@example.com"`."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from django.db.models import F, QuerySet

from core.database import in_pages
from core.errors import Refusal
from tags.bitmaps.bitmap import Bitmap
from tags.erasure import stored_columns
from tags.erasure.stored_filters import Comparing, Filters, asking, values_of, with_values
from tags.history.entries import UNNAMED
from tags.imports.stored_data import SHORT_NUMBER
from tags.models import Attribute, Change, Definition, Draw, Export, Segment
from tags.query import parser, tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.segments import audiences
from tags.store import compaction
from tags.store.lock import writing
from tags.users.own_texts import OwnTexts

_VALUE = re.compile(r'"((?:\\.|[^"\\])*)"|([^\s(),"]+)')
# A query is recorded spelled out, which may take it past the limit.
_parse = partial(parser.parse, any_length=True)


def forget(positions: Mapping[str, int]) -> None:
    """Call while these users still have their values."""
    queries = _Queries(positions, OwnTexts(Bitmap.of(list(positions.values()))))
    _rewrite(Segment.with_deleted.all(), queries.named_in, queries.mend_segment)
    _rewrite(Definition.objects.all(), queries.named_in, queries.mend_definition)
    _rewrite(Draw.objects.all(), queries.named_in, queries.mend_record)
    _rewrite(Export.objects.all(), queries.named_in, queries.mend_record)
    asked = Change.objects.filter(details__has_any_keys=["query", "segments"])
    _rewrite(asked, queries.named_in_details, queries.mend_change, "details")
    stored_columns.forget(queries.filters)


def segments_changed(positions: Mapping[str, int], texts: OwnTexts) -> list[Segment]:
    """Those whose query `forget` would cut something out of."""
    queries = _Queries(positions, texts)
    return [each for each in Segment.objects.all() if queries.equivalent(each.query) != each.query]


def _rewrite(
    rows: QuerySet[Any],
    concerned: Callable[[Any], bool],
    mend: Callable[[Any], dict[str, Any]],
    field: str = "query",
) -> None:
    for pk, value in in_pages(rows, field):
        if concerned(value):
            with writing():
                for row in rows.filter(pk=pk):
                    rows.filter(pk=pk).update(**mend(row))
                compaction.note()


class _Queries:
    """A record of the past shows `…` in its place. A segment must go on finding the same users."""

    def __init__(self, positions: Mapping[str, int], texts: OwnTexts) -> None:
        self._positions = {name_key(text): at for text, at in positions.items()}
        self._texts, self.filters = texts, Filters(self._positions, texts)
        self._named, self._finds_others = cache(self._find_named), cache(self._has_others)

    def named_in(self, text: str) -> bool:
        return bool(self._named(text)) or self.filters.unnamed(text) != text

    def named_in_details(self, details: dict[str, Any]) -> bool:
        return self._mended(details) != details

    def mend_record(self, row: Draw | Export) -> dict[str, Any]:
        return {"query": self._unnamed(row.query)}

    def mend_change(self, change: Change) -> dict[str, Any]:
        return {"details": self._mended(change.details)}

    def mend_definition(self, definition: Definition) -> dict[str, Any]:
        return {"query": self.equivalent(definition.query)}

    def mend_segment(self, segment: Segment) -> dict[str, Any]:
        query = self.equivalent(segment.query)
        if query == segment.query:
            return {"query": query}
        used = {name_key(condition.name) for condition in tree.named(_parse(query))}
        segment.targets.remove(*segment.targets.exclude(key__in=used))
        return {"query": query, "revision": F("revision") + 1}

    def _mended(self, details: dict[str, Any]) -> dict[str, Any]:
        mended = dict(details)
        if "query" in details:
            mended["query"] = self._unnamed(details["query"])
        if details.get("was"):  # A segment before it was saved.
            mended["was"] = self._mended(details["was"])
        if "segments" in details:  # Before and after a conversion, for its undo to put back.
            rows = details["segments"]
            mended["segments"] = [[pk, *map(self.equivalent, texts)] for pk, *texts in rows]
        if "conditions" in details:
            mended["conditions"] = [list(map(self._unnamed, two)) for two in details["conditions"]]
        return mended

    def equivalent(self, text: str) -> str:
        text = self.filters.equivalent(text)
        if not (named := self._named(text)):
            return text

        def without_unused(condition: tree.Condition) -> tree.Query:
            if not isinstance(condition, Comparing) or condition not in named:
                return condition
            unused = self._unused(condition, named[condition])
            if kept := [value for value in values_of(condition) if value not in unused]:
                return with_values(condition, kept)
            inverted = condition.polarity is tree.Polarity.OPPOSITE
            return tree.Everyone() if inverted else tree.Not(tree.Everyone())

        return to_text(tree.replaced(_parse(text), without_unused))

    def _unnamed(self, text: str) -> str:
        text = self.filters.unnamed(text)
        if not (named := self._named(text)):
            return text

        def unname(condition: tree.Condition) -> tree.Query:
            if not isinstance(condition, Comparing) or condition not in named:
                return condition
            theirs = named[condition]
            values = [UNNAMED if value in theirs else value for value in values_of(condition)]
            return with_values(condition, values)

        return to_text(tree.replaced(_parse(text), unname))

    def _unused(self, condition: Comparing, values: set[str]) -> set[str]:
        """A value that finds another user stays. So does one that would after an undo."""
        unused = {value for value in values if not self._finds_others(asking(condition, [value]))}
        attribute = Attribute.objects.filter(key=name_key(condition.name)).first()
        if not (unused and attribute and attribute.type.keeps_text):
            return unused
        held = self._texts.others_may_have(attribute.pk, set(map(name_key, unused)))
        return {value for value in unused if name_key(value) not in held}

    def _find_named(self, text: str) -> dict[Comparing, set[str]]:
        """The conditions in a query that name these users, each with the values that do."""
        words = (re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in _VALUE.findall(text))
        if not any(map(self._may_be_theirs, map(name_key, words))):
            return {}
        return {
            each: theirs
            for each in tree.conditions(_parse(text))
            if isinstance(each, Comparing)
            if (
                theirs := {
                    v for v in values_of(each) if self._is_id(each, v) or self._is_text(each, v)
                }
            )
        }

    def _may_be_theirs(self, key: str) -> bool:
        return key in self._positions or key in self._texts.keys or self._texts.has_contact(key)

    def _is_id(self, condition: Comparing, value: str) -> bool:
        """In `age = 42`, 42 is no ID, unless user 42 is the only one with that value."""
        if (position := self._positions.get(name_key(value))) is None:
            return False
        if not SHORT_NUMBER.fullmatch(value):
            return True
        holders = _holders(asking(condition, [value]))
        return len(holders) == 1 and position in holders.positions()

    def _is_text(self, condition: Comparing, value: str) -> bool:
        """Not the name Paris in `city = Paris`, nor Li in a `contains` that also finds Lisa."""
        key, name = name_key(value), name_key(condition.name)
        if not self._may_be_theirs(key):
            return False
        attribute, contact = (
            Attribute.objects.filter(key=name).first(),
            self._texts.has_contact(key),
        )
        if contact and "@" in key:
            return True
        # In the history, an attribute that has been renamed since is unknown.
        if attribute is None or attribute.type.keeps_text:
            theirs = contact or key in self._texts.keys
        else:
            theirs = key in self._texts.by_attribute.get(name, ())
        return theirs and not self._finds_others(asking(condition, [value]))

    def _has_others(self, condition: Comparing) -> bool:
        return bool(_holders(condition) - self._texts.users)


def _holders(condition: Comparing) -> Bitmap:
    try:
        return audiences.members(condition)
    except Refusal:  # The attribute has been deleted or converted since.
        return Bitmap()
