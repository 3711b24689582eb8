"""The texts that an event's occurrences have in a property. Import it late: it loads pyarrow."""

from collections.abc import Collection, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from core.database import reading
from tags.bitmaps import periods, rows
from tags.query import text_keys
from tags.query.names import name_key
from tags.query.program import Source
from tags.query.tree import TextTest
from tags.store import blobs, chunks, tail

Sought = tuple[TextTest, str]  # A test, and the key that it looks for.
_BATCHES_SEARCHED = 1000  # For each key that is pressed.


def missing(event: int, key: str, sought: Collection[Sought]) -> set[Sought]:
    """Those that no stored text passes. It reads no further than it must."""
    left = set(sought)
    with reading():
        for texts in _batches(event, key):
            keys = text_keys.keys(texts)
            whole = pa.array([each for test, each in left if test is TextTest.IS], pa.string())
            found = whole.filter(pc.is_in(whole, keys)).to_pylist()
            left -= {(TextTest.IS, each) for each in found}
            parts, keys = (
                [each for each in left if each[0] is not TextTest.IS],
                pa.chunked_array([keys]),
            )
            left -= {each for each in parts if text_keys.passing(keys, *each).any()}
            if not left:
                break
    return left


def latest(event: int, key: str, most: int) -> dict[str, str]:
    """Up to so many different ones, from the latest days, by their keys."""
    found: dict[str, str] = {}
    with reading():
        for texts in _batches(event, key):
            for each, text in zip(
                text_keys.keys(texts).to_pylist(), texts.to_pylist(), strict=True
            ):
                found.setdefault(each, text)
                if len(found) == most:
                    return found
    return found


def spellings(
    event: int, key: str, wanted: Collection[str], days: Collection[int]
) -> dict[str, str]:
    """By the keys that are `wanted`, how each was last written on these days."""
    found: dict[str, str] = {}
    with reading():
        for texts in _batches(event, key, days) if wanted else ():
            flags = pc.is_in(text_keys.keys(texts), pa.array(wanted, pa.string()))
            found = {name_key(text): text for text in texts.filter(flags).to_pylist()} | found
            if len(found) == len(wanted):
                break
    return found


def matching(event: int, key: str, term: str, most: int) -> list[str]:
    """For a picker: some of the latest that hold `term`, those that start with it first."""
    found: dict[str, str] = {}
    sought = name_key(term)
    with reading():
        for texts in islice(_batches(event, key), _BATCHES_SEARCHED):
            holding = texts.filter(pc.match_substring(text_keys.keys(texts), sought))
            found = {name_key(text): text for text in holding[:most].to_pylist()} | found
            if len(found) >= most:
                break
    order = sorted(found, key=lambda each: (not each.startswith(sought), each))
    return [found[each] for each in order[:most]]


def _batches(event: int, key: str, days: Collection[int] | None = None) -> Iterator[pa.Array]:
    """The different texts of each tail, and then of each block, from the latest day back."""
    for source, head in tail.heads([event]).items():
        sent = {each.properties.get(key) for each in tail.read(source, head.digest)}
        if texts := sorted(text for text in sent if isinstance(text, str)):
            yield pa.array(texts, pa.string())
    column = rows.column_of(key)
    days = periods.days_in(periods.ROWS, chunks.parts_of(event)) if days is None else days
    for day in sorted(days, reverse=True):
        for ref in chunks.refs_of([Source(event, periods.ROWS + day)]).values():
            [block] = blobs.load([ref])
            if isinstance(block, rows.RowBlock) and column in block.columns():
                yield block.read([column])[column].combine_chunks().dictionary
