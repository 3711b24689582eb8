"""Taking erased IDs out of stored queries, where one stands as a value: `email = "a@b.c"`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from django.db.models import F, QuerySet

from core.database import in_pages, reading
from core.errors import Refusal
from tags.bitmaps.bitmap import Bitmap
from tags.history.entries import UNNAMED
from tags.imports.stored_data import SHORT_NUMBER
from tags.models import BEING_ERASED, Change, Definition, Draw, Export, Segment
from tags.query import parser, tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.program import Source
from tags.segments import audiences
from tags.store import chunks, compaction
from tags.store.lock import writing

_VALUE = re.compile(r'"((?:\\.|[^"\\])*)"|([^\s(),"]+)')
# A query is recorded spelled out, which may take it past the limit.
_parse = partial(parser.parse, any_length=True)


def forget(positions: Mapping[str, int]) -> None:
    """Call while these users still have their values."""
    queries = _Queries(positions)
    _rewrite(Segment.with_deleted.all(), queries.named_in, queries.mend_segment)
    _rewrite(Definition.objects.all(), queries.named_in, queries.mend_definition)
    _rewrite(Draw.objects.all(), queries.named_in, queries.mend_record)
    _rewrite(Export.objects.all(), queries.named_in, queries.mend_record)
    asked = Change.objects.filter(details__has_any_keys=["query", "segments"])
    _rewrite(asked, queries.named_in_details, queries.mend_change, "details")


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
    """A record of the past shows `…` for the ID. A segment must go on finding the same users."""

    def __init__(self, positions: Mapping[str, int]) -> None:
        self._positions = {name_key(text): at for text, at in positions.items()}
        self._named = cache(self._find_named)

    def named_in(self, text: str) -> bool:
        return bool(self._named(text))

    def named_in_details(self, details: dict[str, Any]) -> bool:
        return self._mended(details) != details

    def mend_record(self, row: Draw | Export) -> dict[str, Any]:
        return {"query": self._unnamed(row.query)}

    def mend_change(self, change: Change) -> dict[str, Any]:
        return {"details": self._mended(change.details)}

    def mend_definition(self, definition: Definition) -> dict[str, Any]:
        return {"query": self._equivalent(definition.query)}

    def mend_segment(self, segment: Segment) -> dict[str, Any]:
        query = self._equivalent(segment.query)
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
            mended["segments"] = [[pk, *map(self._equivalent, texts)] for pk, *texts in rows]
        if "conditions" in details:
            mended["conditions"] = [list(map(self._unnamed, two)) for two in details["conditions"]]
        return mended

    def _equivalent(self, text: str) -> str:
        if not self._named(text):
            return text
        return to_text(tree.replaced(_parse(text), self._without_unused))

    def _unnamed(self, text: str) -> str:
        if not (named := self._named(text)):
            return text

        def unname(condition: tree.Condition) -> tree.Query:
            if not isinstance(condition, tree.HasValue):
                return condition
            values = (UNNAMED if (condition.name, v) in named else v for v in condition.values)
            return replace(condition, values=tuple(values))

        return to_text(tree.replaced(_parse(text), unname))

    def _without_unused(self, condition: tree.Condition) -> tree.Query:
        """An ID that is another user's value stays, as that value does."""
        if not isinstance(condition, tree.HasValue):
            return condition
        with reading():
            leaving = chunks.bitmap(Source(BEING_ERASED))
        kept = tuple(
            value
            for value in condition.values
            if not self._is_id(condition.name, value) or _holders(condition.name, value) - leaving
        )
        if kept:
            return replace(condition, values=kept)
        return tree.IsSet(condition.name) if condition.inverted else tree.Not(tree.Everyone())

    def _find_named(self, text: str) -> set[tuple[str, str]]:
        """The attributes and values in a query that are erased IDs."""
        words = (re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in _VALUE.findall(text))
        if not any(name_key(word) in self._positions for word in words):
            return set()
        return {
            (condition.name, value)
            for condition in tree.conditions(_parse(text))
            if isinstance(condition, tree.HasValue)
            for value in condition.values
            if self._is_id(condition.name, value)
        }

    def _is_id(self, attribute: str, value: str) -> bool:
        """In `age = 42`, 42 is no ID, unless user 42 is the only one with that value."""
        if (position := self._positions.get(name_key(value))) is None:
            return False
        if not SHORT_NUMBER.fullmatch(value):
            return True
        holders = _holders(attribute, value)
        return len(holders) == 1 and bool(holders & Bitmap.of([position]))


def _holders(attribute: str, value: str) -> Bitmap:
    try:
        return audiences.members(tree.HasValue(attribute, (value,)))
    except Refusal:  # The attribute has been deleted or converted since.
        return Bitmap()
