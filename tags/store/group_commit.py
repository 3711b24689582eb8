"""Group commit: small writes that wait for the lock together are made in one transaction.

The thread of the oldest write leads. It makes the writes of the others too, and wakes them once
the transaction is on disk. Nobody waits for company, so a lone write is as quick as ever.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import connection, transaction
from django.utils import translation

from core.turns import aside
from tags.store.lock import writing

Item = TypeVar("Item")
Result = TypeVar("Result")

GROUP_SECONDS = 0.1  # A group takes on no more after this long, so other writers get their turn.


@dataclass(eq=False)
class _Write:
    make: Callable[[list[Any]], Sequence[Any]]
    item: Any
    merges: bool
    language: str | None = field(default_factory=translation.get_language)
    woken: threading.Event = field(default_factory=threading.Event)
    taken: bool = False
    result: Any = None
    error: BaseException | None = None


_waiting: list[_Write] = []  # The first is the leader's.
_joining = threading.Lock()


def commit(
    make: Callable[[list[Item]], Sequence[Result]], item: Item, *, merges: bool = False
) -> Result:
    """What `make([item])` returns or raises inside `writing`, once that is on disk.

    It may run in another thread. If it `merges`, it gets all the items that wait for it. When it
    raises for several, they are tried again apart, so it must change nothing but the database.
    """
    if connection.in_atomic_block:  # The leader would wait for this thread's transaction.
        with writing():
            return make([item])[0]
    write = _Write(make, item, merges)
    with _joining:
        _waiting.append(write)
        leads = len(_waiting) == 1
    if not leads:
        with aside():
            write.woken.wait()
    if not write.taken:
        _lead(write)
    if write.error:
        raise write.error
    return write.result


def waiting() -> int:
    """How many writes of this process are not yet answered."""
    return len(_waiting)


def _lead(own: _Write) -> None:
    group = {own}
    try:
        with writing():
            batches, end = _batches(), time.monotonic() + GROUP_SECONDS
            if batches == [[own]]:  # It needs no savepoint.
                [own.result] = own.make([own.item])
                return
            for batch in batches:
                group.update(batch)
                _make(batch)
                if time.monotonic() > end:
                    break
    except BaseException as error:
        for write in group:  # A refusal too, since it may rest on a write that is now lost.
            write.error = error
    finally:
        with _joining:
            _waiting[:] = [write for write in _waiting if write not in group]
            for write in group:
                write.taken = True
            for write in (*group, *_waiting[:1]):
                write.woken.set()


def _batches() -> list[list[_Write]]:
    alike: dict[Hashable, list[_Write]] = defaultdict(list)
    with _joining:
        for write in _waiting:
            alike[(write.make, write.language) if write.merges else write].append(write)
    return list(alike.values())


def _make(batch: list[_Write]) -> None:
    """If it fails, halve it until those at fault are alone."""
    try:
        with translation.override(batch[0].language), transaction.atomic():
            results = batch[0].make([write.item for write in batch])
    except Exception as error:
        if connection.needs_rollback:  # The whole transaction is lost, as on a full disk.
            raise
        if half := len(batch) // 2:
            _make(batch[:half])
            _make(batch[half:])
        else:
            batch[0].error = error
    else:
        for write, result in zip(batch, results, strict=True):
            write.result = result
