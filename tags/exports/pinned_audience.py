"""An audience and its columns at one moment, pinned so that later writes do not change them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from django.utils.translation import gettext as _

from core.errors import Refusal
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import SHIFT, Bits, Integers
from tags.engines import current_engine
from tags.exports.columns import Column, Wanted, without_value
from tags.models import FIRST_DICTIONARY_POSITION, Hold
from tags.query import tree
from tags.query.program import ALL_USERS, AnySource, Program
from tags.query.tree import Query
from tags.store import id_planes, ids, pins
from tags.store.blobs import ChunkList
from tags.store.catalogue import program_for
from tags.store.chunks import Manifest, manifest
from tags.store.id_planes import IdPlanes
from tags.store.lock import writing

_FIRST_DICTIONARY_CHUNK = FIRST_DICTIONARY_POSITION >> SHIFT
_IDS_AT_ONCE = 50_000


@dataclass
class PinnedAudience:
    """It never has a suppressed user. Its pins last until it is closed."""

    hold: int
    program: Program
    columns: list[Column]
    matched: Program | None = None  # Before the suppressed are left out.
    lacking: dict[str, Program] = field(default_factory=dict)  # A value, by contact column.

    @classmethod
    def pin(cls, query: Query, wanted: Sequence[Wanted], channel: str = "") -> Self:
        with writing():
            program, matched = program_for([tree.exportable(query, channel)]), program_for([query])
            columns = [Column.of(each) for each in wanted]
            blank = without_value(query, wanted, channel)
            lacking = {name: program_for([each]) for name, each in blank.items()}
            sources: list[AnySource] = [source for c in columns for source in c.sources]
            sources += [*program.sources, *matched.sources, *id_planes.SOURCES]
            sources += [source for each in lacking.values() for source in each.sources]
            return cls(pins.pin_present(sources), program, columns, matched, lacking)

    def close(self) -> None:
        pins.release(self.hold)

    def to_json(self) -> list[Any]:
        return [self.hold, self.program.to_json(), [*map(Column.to_json, self.columns)]]

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        hold, program, columns = stored
        if not Hold.objects.filter(pk=hold).exists():
            raise Refusal(_("This export waited too long. Take it again."))
        return cls(hold, Program.from_json(program), [*map(Column.from_json, columns)])

    @cached_property
    def count(self) -> int:
        rows, places = self._manifest().items(), range(len(self.program.sources))
        lists = [ChunkList({n: ref for n, refs in rows if (ref := refs[i])}) for i in places]
        return current_engine().totals(self.program, lists)[0]

    @property
    def suppressed(self) -> int:
        if self.matched is None or self.matched == self.program:
            return 0
        return PinnedAudience(self.hold, self.matched, []).count - self.count

    def blanks(self) -> dict[str, int]:
        """How many have no value, by the name of each contact column."""
        return {name: PinnedAudience(self.hold, p, []).count for name, p in self.lacking.items()}

    def chunks(self) -> Iterator[tuple[int, Bits]]:
        """Its chunks that are not empty."""
        return self._chunks(lambda number: True)

    def direct(self) -> Iterator[tuple[int, Bits]]:
        """Its users whose position is their ID."""
        return self._chunks(lambda number: number < _FIRST_DICTIONARY_CHUNK)

    def scattered(self) -> Iterator[tuple[int, Bits, Integers]]:
        """Its other integers below 2^32: each chunk's users, and their IDs in no order."""
        for number, bits in self._chunks(self.id_planes.__contains__):
            planes = IdPlanes.load(self.id_planes[number])
            if users := bits & planes.users:
                yield number, users, planes.ids(users)

    def others(self) -> Iterator[tuple[int, Bits]]:
        """Its users whose IDs are not plain integers below 2^32."""
        for number, bits in self._chunks(lambda number: number >= _FIRST_DICTIONARY_CHUNK):
            if number in self.id_planes:
                bits -= IdPlanes.load(self.id_planes[number]).users
            if bits:
                yield number, bits

    def text_ids(self) -> Iterator[list[str]]:
        """In batches, the IDs of its `others`."""
        for number, bits in self.others():
            positions = positions_of(number, bits)
            for start in range(0, len(positions), _IDS_AT_ONCE):
                yield ids.ids_at(positions[start : start + _IDS_AT_ONCE])

    @cached_property
    def id_planes(self) -> Manifest:
        return id_planes.manifest(self.hold)

    def _chunks(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Bits]]:
        some = {number: refs for number, refs in self._manifest().items() if wanted(number)}
        members = current_engine().members(self.program, some)
        return ((number, bits) for number, bits in members if bits)

    def _manifest(self) -> Manifest:
        return manifest(self.program.sources, hold=self.hold)


@dataclass
class GivenUsers(PinnedAudience):
    """Users whom the caller has chosen and checked, with their columns pinned."""

    users: Bitmap = field(default_factory=Bitmap)

    @classmethod
    def of(cls, users: Bitmap, columns: list[Column]) -> Self:
        sources = [*(source for each in columns for source in each.sources), *id_planes.SOURCES]
        hold = pins.pin_present([ALL_USERS, *sources])
        return cls(hold, Program((), (), ()), columns, users=users)

    @cached_property
    def count(self) -> int:
        return len(self.users)

    def _chunks(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Bits]]:
        return ((n, self.users.chunk(n)) for n in sorted(self.users.chunks) if wanted(n))
