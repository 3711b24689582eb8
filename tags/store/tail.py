"""An event's tail: the occurrences that applications have sent since it was last folded.

Each day's is a chain of pieces, one for each write, and each a blob whose base is the one before.
Its row in `tags_chunk` has the last piece, under a number that no chunk has. So a write stores
only its own occurrences, and stamps, pins and backups cover a tail as they do any part.
"""

import json
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import compress
from operator import not_
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from core.database import execute, insert
from tags.bitmaps import codecs, periods, rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits, Integers
from tags.bitmaps.planes import DECIMALS
from tags.query.program import Source
from tags.store import blobs
from tags.store.blobs import ChunkList, Ref
from tags.store.lock import assert_writing

NUMBER = -1
_FIRST = bytes(16)  # In place of a base.
_CACHED_ROWS = 200_000

Identity = tuple[int, int, frozenset[tuple[str, str | int]]]


class Sent(NamedTuple):
    """One occurrence."""

    position: int
    at: int  # As in a block of rows.
    timed: bool
    key: str | None
    properties: Mapping[str, str | int]  # By key: a text, or a number in billionths.
    withdraws: bool = False  # It takes away one that equals it, in the tail or folded.

    @property
    def identity(self) -> Identity:
        return self.position, self.at, frozenset(self.properties.items())


def take(wanted: Counter[Identity], candidates: Iterable[Sent]) -> list[bool]:
    """For each, whether `wanted` has its identity, which is then wanted once less."""
    taken, users = [], {position for position, *_rest in wanted}
    for each in candidates:
        taken.append(found := each.position in users and wanted[each.identity] > 0)
        if found:
            wanted[each.identity] -= 1
    return taken


class Piece:
    def __init__(self, digest: bytes, sent: Sequence[Sent]) -> None:
        self.digest, self.sent = digest, sent

    @cached_property
    def positions(self) -> Integers:
        return positions_of(self.sent)

    @cached_property
    def withdrawals(self) -> list[Sent]:
        return [each for each in self.sent if each.withdraws]

    @cached_property
    def numbers(self) -> set[int]:
        return set((self.positions >> SHIFT).tolist())


class Tail(ChunkList):
    """Of one day. As a list of chunks it has the users of its occurrences."""

    def __init__(self, pieces: tuple[Piece, ...]) -> None:
        self.pieces = pieces

    @cached_property
    def refs(self) -> dict[int, Ref]:  # type: ignore[override]
        return {n: blobs.Passing.ref(bits) for n, bits in Bitmap.of(self.positions).chunks.items()}

    @cached_property
    def positions(self) -> Integers:
        """Its users. One may come several times."""
        if self._net:
            return positions_of(self)
        return np.concatenate([piece.positions for piece in self.pieces])

    @cached_property
    def last_pieces(self) -> dict[int, bytes]:
        """By chunk number, the digest of the last piece with rows there, which tells them all."""
        return {number: piece.digest for piece in self.pieces for number in piece.numbers}

    @cached_property
    def blocks(self) -> dict[int, Bits]:
        """Its rows, by chunk number."""
        if not (sent := list(self)):
            return {}
        cut = rows.blocks(positions_of(sent), np.zeros(len(sent), np.int64), as_table(sent))
        return {number: block for number, _day, block in cut}

    def __iter__(self) -> Iterator[Sent]:
        """The occurrences that it adds."""
        return iter(self._net[0]) if self._net else self.entries()

    def entries(self) -> Iterator[Sent]:
        return (each for piece in self.pieces for each in piece.sent)

    @property
    def withdrawn(self) -> list[Sent]:
        """The folded occurrences that it takes away."""
        return self._net[1] if self._net else []

    @cached_property
    def _net(self) -> tuple[list[Sent], list[Sent]] | None:
        if not (withdrawals := [each for piece in self.pieces for each in piece.withdrawals]):
            return None
        added = [each for each in self.entries() if not each.withdraws]
        unmatched = Counter(each.identity for each in withdrawals)
        standing = list(compress(added, map(not_, take(unmatched, added))))
        return standing, list(compress(withdrawals, take(unmatched, withdrawals)))

    def digest_in(self, number: int) -> bytes | None:
        """Of one of its `refs`, without working out the others."""
        offsets = self.positions[self.positions >> SHIFT == number] & (SPAN - 1)
        return blobs.Passing.ref(Bits.of(offsets)).digest if len(offsets) else None


class Index:
    """A tail's users and keys, for writers. It grows with the tail, so no write reads it all."""

    def __init__(self) -> None:
        self.users: set[int] = set()
        self.by_key: dict[str, Sent] = {}
        self.pieces, self.last = 0, _FIRST

    def add(self, piece: Piece) -> None:
        self.users.update(each.position for each in piece.sent)
        self.by_key.update((each.key, each) for each in piece.sent if each.key is not None)
        self.pieces, self.last = self.pieces + 1, piece.digest


def _weight(tail: Tail) -> int:
    return min(sum(len(piece.sent) for piece in tail.pieces) + 20, _CACHED_ROWS)


_latest: LRUCache[Source, Tail] = LRUCache(_CACHED_ROWS, _weight)
_lock = threading.Lock()
_indexes: LRUCache[Source, Index] = LRUCache(64)


def read(source: Source, last: bytes) -> Tail:
    """The tail that ends in this piece. Only the pieces that are new to this process are read."""
    with _lock:
        known = _latest.get(source) or Tail(())
    if known.pieces and known.pieces[-1].digest == last:
        return known
    lengths = {piece.digest: length for length, piece in enumerate(known.pieces, 1)}
    newer, digest = [], last
    while digest != _FIRST and digest not in lengths:
        data = blobs.stored({digest})[digest].data
        newer.append(Piece(digest, [Sent(*each) for each in json.loads(data[len(_FIRST) :])]))
        digest = data[: len(_FIRST)]
    return _remember(source, Tail((*known.pieces[: lengths.get(digest, 0)], *reversed(newer))))


def index(source: Source, head: Ref) -> Index:
    assert_writing()
    pieces, found = read(source, head.digest).pieces, _indexes.pop(source, None)
    # A piece's digest tells all those before it. They differ after a fold or a rollback.
    if not found or found.pieces > len(pieces) or pieces[found.pieces - 1].digest != found.last:
        found = Index()
    for piece in pieces[found.pieces :]:
        found.add(piece)
    _indexes[source] = found
    return found


def _remember(source: Source, tail: Tail) -> Tail:
    with _lock:
        _latest[source] = tail
    return tail


def as_list(source: Source, refs: dict[int, Ref]) -> ChunkList:
    """The chunks of any source, given its rows."""
    return read(source, refs[NUMBER].digest) if NUMBER in refs else ChunkList(refs)


def heads(events: Collection[int] | None = None) -> dict[Source, Ref]:
    """Each tail's last piece. Its `size` counts all the occurrences, and `span` the pieces."""
    sql = "SELECT target, part, digest, size, span FROM tags_chunk WHERE number = %s"
    return {
        Source(target, part): Ref(*ref)
        for target, part, *ref in execute(sql, [NUMBER])
        if events is None or target in events
    }


def source_of(event: int, day: int) -> Source:
    return Source(event, periods.TAIL + day)


def append(source: Source, head: Ref | None, sent: Sequence[Sent]) -> Ref:
    """To the tail that ends in `head`. Without one, it starts the tail anew."""
    assert_writing()
    text = json.dumps(sent, ensure_ascii=False, separators=(",", ":"))
    piece = codecs.Encoded(codecs.TAIL_CODEC, (head.digest if head else _FIRST) + text.encode())
    size, span = head[1:] if head else (0, 0)
    ref = Ref(piece.digest, size + len(sent), span + 1)
    insert(
        "INSERT INTO tags_blob (digest, base, codec, data) VALUES {} ON CONFLICT DO NOTHING",
        [(ref.digest, piece.base, *piece)],
    )
    insert(
        "INSERT INTO tags_chunk (target, part, number, digest, size, span) VALUES {}"
        " ON CONFLICT (target, part, number) DO UPDATE"
        " SET digest = excluded.digest, size = excluded.size, span = excluded.span",
        [(*source, NUMBER, *ref)],
    )
    earlier = read(source, head.digest).pieces if head else ()
    _remember(source, Tail((*earlier, Piece(ref.digest, sent))))
    return ref


def shorten(source: Source, head: Ref, pieces: int) -> None:
    """Take so many pieces off its beginning."""
    assert_writing()
    if rest := list(Tail(read(source, head.digest).pieces[pieces:]).entries()):
        append(source, None, rest)
    else:
        execute("DELETE FROM tags_chunk WHERE target = %s AND part = %s", source)
        with _lock:
            _latest.pop(source, None)
    blobs.sweep([head.digest])


def positions_of(sent: Iterable[Sent]) -> Integers:
    return np.fromiter((each.position for each in sent), np.int64)


def as_table(sent: Sequence[Sent]) -> rows.Table:
    """As `rows.new_table` gives it."""
    import pyarrow as pa  # Late, since every command's start would pay for it.

    properties = {}
    for key in {key for each in sent for key in each.properties}:
        values = [each.properties.get(key) for each in sent]
        if str in map(type, values):
            properties[key] = pa.array(values, pa.string())
        else:
            exact = [None if n is None else Decimal(f"{n}e-{DECIMALS}") for n in values]
            properties[key] = pa.array(exact, rows.number_type())
    _positions, at, timed, keys, *_rest = zip(*sent, strict=True)
    return rows.new_table(np.array(at), np.array(timed), pa.array(keys, pa.string()), properties)
