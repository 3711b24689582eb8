"""The registry of stored data. Each kind says how it is backed up, verified, expired and erased.

`settings.STORED_DATA` lists the kinds, and a test fails for a model that none of them claims.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Model, QuerySet
from django.utils.functional import Promise
from django.utils.module_loading import import_string


@dataclass(frozen=True)
class Erased:
    """Users of one chunk, who have just been taken out of every bitmap."""

    ids: Sequence[str]
    bitmaps: Collection[tuple[int, int]]  # The target and part of each that held one of them.
    hash_tags: set[str]  # Add those of the Redis keys that may have a copy of them.


class StoredData:
    """Override what applies. Each hook must be safe to repeat, since a process can die in it."""

    backed_up: Sequence[type[Model]] = ()
    not_backed_up: Sequence[type[Model]] = ()  # Work under way. A restore drops it.
    history: Mapping[str, Promise] = {}  # The sentence for each action that it records.
    # For an action that writes no bitmap, what undoes it, given the actor and the change.
    reverts: Mapping[str, Callable[[Any, Any], None]] = {}

    def backup_rows(self, model: type[Model]) -> QuerySet:
        return model._base_manager.all()

    def in_use(self) -> bool:
        """Whether a restore would destroy something."""
        return False

    def faults(self) -> Iterable[str]:
        """What `verify` reports. The server may be running, so keep transactions short."""
        return ()

    def expire(self) -> None:
        """Remove what is kept only for a time. The worker calls it every ten minutes."""

    def empty(self) -> None:
        """For "Start empty", inside the transaction that removes every user."""

    def restored(self) -> None:
        """Inside the transaction that restores a backup."""

    def refuse_deletion(self, thing: Model) -> None:
        """Raise if it needs this segment, tag, attribute, event or channel."""

    def values_to_send(self, property: str) -> Iterable[str]:
        """The keys of those that it will give this property of Bitsift's own events."""
        return ()

    def referring_to(self, ids: Sequence[str]) -> Iterable[str]:
        """Those of these text IDs whose positions it keeps outside any bitmap."""
        return ()

    def before_erasure(self, positions: Mapping[str, int]) -> None:
        """While the users, given by ID, still have their tags and values."""

    def erase(self, erased: Erased) -> None:
        """Inside the transaction that takes the users out of the bitmaps."""

    def after_erasure(self, ids: Sequence[str]) -> None:
        """Once they are in no bitmap, outside any transaction."""

    def clean_up(self) -> None:
        """Remove what erased users and ended jobs left behind. Called after either."""


def kinds() -> list[StoredData]:
    return [import_string(path)() for path in settings.STORED_DATA]


def faults() -> Iterable[str]:
    return (fault for kind in kinds() for fault in kind.faults())


def expire() -> None:
    for kind in kinds():
        kind.expire()


def clean_up() -> None:
    for kind in kinds():
        kind.clean_up()
