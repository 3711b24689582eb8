"""Erased users' IDs and texts in the filters of stored queries: `did(buy[email = "a@b.org"])`."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from core.errors import Refusal
from tags.bitmaps.bitmap import Bitmap
from tags.history.entries import UNNAMED
from tags.imports.stored_data import SHORT_NUMBER
from tags.models import Property
from tags.query import parser, tree
from tags.query.errors import QueryError
from tags.query.functions import Did, HasText
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences
from tags.users.own_texts import OwnTexts

Comparing = tree.HasValue | HasText


class Filters:
    """Use it while these users still have their occurrences. `ids` are the keys of their IDs."""

    def __init__(self, ids: Collection[str], texts: OwnTexts) -> None:
        self._ids, self._texts = ids, texts
        self._theirs, self._holders = cache(self._find_theirs), cache(_holders)

    def unnamed(self, text: str) -> str:
        """For a record of the past."""

        def unname(event: str, condition: Comparing, theirs: set[str]) -> Query:
            values = [UNNAMED if value in theirs else value for value in values_of(condition)]
            return with_values(condition, values)

        return self._changed(text, unname)

    def equivalent(self, text: str) -> str:
        """It finds the same other users, so a value that finds one stays."""

        def without_unused(event: str, condition: Comparing, theirs: set[str]) -> Query:
            unused = {v for v in theirs if not self._others(event, asking(condition, [v]))}
            if kept := [value for value in values_of(condition) if value not in unused]:
                return with_values(condition, kept)
            inverted = condition.polarity is tree.Polarity.OPPOSITE
            return tree.Everyone() if inverted else tree.Not(tree.Everyone())

        return self._changed(text, without_unused)

    def _changed(self, text: str, change: Callable[[str, Comparing, set[str]], Query]) -> str:
        def comparison(event: tree.Event, condition: tree.Condition) -> Query:
            if isinstance(condition, Comparing) and (theirs := self._theirs(event.name, condition)):
                return change(event.name, condition, theirs)
            return condition

        if "[" in text:
            with suppress(QueryError):  # An earlier erasure may have cut an ID out of it.
                query = parser.parse(text, any_length=True)
                changed = tree.replaced(query, lambda condition: condition.refiltered(comparison))
                return text if changed == query else to_text(changed)
        return text

    def _find_theirs(self, event: str, condition: Comparing) -> set[str]:
        """Not `shoes`, even if nobody else has bought any, nor the 42 of `amount = 42`."""
        values = values_of(condition)
        ids = {value for value in values if name_key(value) in self._ids}
        found = {value for value in values if self._texts.has_contact(name_key(value))}
        found |= {value for value in ids if not SHORT_NUMBER.fullmatch(value)}
        # In the history, the event may have been renamed since.
        alike = Property.objects.filter(key=name_key(condition.name), event__key__isnull=False)
        for each in alike.filter(deleted=False, holds="text").select_related("event"):
            doubtful = values if each.personal else sorted(ids)
            found |= self._only_theirs(each.event.name, condition, doubtful)
        return found

    def _only_theirs(self, event: str, condition: Comparing, values: Sequence[str]) -> set[str]:
        """A long list is halved, so that each value does not take a search of its own."""
        asked = asking(condition, values) if values else None
        if not (asked and self._holders(event, asked) & self._texts.users):
            return set()
        if half := len(values) // 2:
            halves = values[:half], values[half:]
            return set().union(*(self._only_theirs(event, condition, each) for each in halves))
        return set() if self._others(event, asked) else set(values)

    def _others(self, event: str, condition: Comparing) -> bool:
        return bool(self._holders(event, condition) - self._texts.users)


def values_of(condition: Comparing) -> Sequence[str]:
    return condition.values if isinstance(condition, tree.HasValue) else [condition.needle]


def with_values(condition: Comparing, values: Sequence[str]) -> Comparing:
    if isinstance(condition, tree.HasValue):
        return replace(condition, values=tuple(values))
    return replace(condition, needle=values[0])


def asking(condition: Comparing, values: Sequence[str]) -> Comparing:
    """For what these of its values find."""
    if isinstance(condition, tree.HasValue):
        return tree.HasValue(condition.name, tuple(values))
    return condition


def _holders(event: str, condition: Comparing) -> Bitmap:
    try:
        return audiences.members(Did(event, filter=condition))
    except Refusal:  # The event or the property has been deleted since.
        return Bitmap()
