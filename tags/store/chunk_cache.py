"""The chunks that this process keeps in memory."""

import threading
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Sequence
from operator import is_
from typing import TypeVar
from weakref import WeakKeyDictionary

from tags.bitmaps.bits import Addressed, Bits

_SHORTCUT_BYTES = 16 << 20

Owner = TypeVar("Owner")
_Shortcut = tuple[Addressed, Sequence[bytes]]


class ChunkCache:
    """By digest. The least recently used go first.

    A count wants thousands at once, so it leaves shortcuts to them for the next. All shortcuts go
    when any chunk does, and so they keep nothing in memory that the cache has let go.
    """

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self.nbytes = most_bytes, 0
        self._held: OrderedDict[bytes, Bits] = OrderedDict()
        self._shortcuts: WeakKeyDictionary[object, dict[Hashable, _Shortcut]] = WeakKeyDictionary()
        self._shortcut_bytes = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._held)

    def missing(self, digests: Sequence[bytes]) -> int:
        return len(digests) - sum(map(self._held.__contains__, digests))

    def found(self, digests: Iterable[bytes]) -> dict[bytes, Bits]:
        with self._lock:
            held = list(filter(self._held.__contains__, digests))
            self._touch(held)
            return dict(zip(held, map(self._held.__getitem__, held), strict=True))

    def shortcuts(self, owners: Iterable[Owner], key: Hashable) -> dict[Owner, Addressed]:
        with self._lock:
            left = self._shortcuts.get
            return {owner: found[0] for owner in owners if (found := left(owner, {}).get(key))}

    def leave_shortcut(
        self, owner: object, key: Hashable, chunks: Addressed, digests: Sequence[bytes]
    ) -> None:
        """It lasts no longer than `owner`."""
        with self._lock:
            if self._shortcut_bytes > _SHORTCUT_BYTES:
                self._end_shortcuts()
            if all(map(is_, map(self._held.get, digests), chunks.chunks)):
                self._shortcuts.setdefault(owner, {})[key] = chunks, digests
                self._shortcut_bytes += 1000 + 32 * len(digests)

    def put(self, digest: bytes, bits: Bits) -> None:
        with self._lock:
            self._drop(digest)
            if self.nbytes + bits.nbytes > self.most_bytes:
                self._end_shortcuts()
            self._held[digest] = bits
            self.nbytes += bits.nbytes
            while self.nbytes > self.most_bytes:
                self._drop(next(iter(self._held)))

    def drop(self, digests: Iterable[bytes]) -> None:
        with self._lock:
            for digest in digests:
                self._drop(digest)

    def clear(self) -> None:
        with self._lock:
            self._end_shortcuts()
            self._held.clear()
            self.nbytes = 0

    def _drop(self, digest: bytes) -> None:
        if digest in self._held:
            self._end_shortcuts()
            self.nbytes -= self._held.pop(digest).nbytes

    def _end_shortcuts(self) -> None:
        for of_owner in self._shortcuts.values():
            for _chunks, digests in of_owner.values():
                self._touch(digests)  # Their use went unseen, so they are not as old as they look.
        self._shortcuts.clear()
        self._shortcut_bytes = 0

    def _touch(self, digests: Iterable[bytes]) -> None:
        deque(map(self._held.move_to_end, digests), maxlen=0)
