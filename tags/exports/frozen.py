"""An audience and its columns, pinned at one moment, to be read at leisure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from config.errors import Refusal
from tags.bitmaps.bits import SHIFT, Bits
from tags.engines import current_engine
from tags.exports.columns import Column, Wanted
from tags.models import FIRST_DICTIONARY_POSITION, Hold
from tags.query import tree
from tags.query.program import Program
from tags.query.tree import Query
from tags.store import chunks, holds
from tags.store.catalogue import program_for
from tags.store.lock import writing

FIRST_TEXT_CHUNK = FIRST_DICTIONARY_POSITION >> SHIFT


@dataclass
class Frozen:
    """It never has a suppressed user. Whoever holds one must `release` it."""

    hold: int
    program: Program
    columns: list[Column]
    matched: Program | None = None  # Before the suppressed are left out.

    @classmethod
    def take(cls, query: Query, wanted: Sequence[Wanted]) -> "Frozen":
        with writing():
            program, matched = program_for([tree.exportable(query)]), program_for([query])
            columns = [Column.of(each) for each in wanted]
            sources = [source for c in columns for source in c.sources]
            sources += [*program.sources, *matched.sources]
            return cls(holds.pin_present(sources), program, columns, matched)

    def release(self) -> None:
        holds.release(self.hold)

    def to_json(self) -> list[Any]:
        return [self.hold, self.program.to_json(), self.columns]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Frozen":
        hold, program, columns = stored
        if not Hold.objects.filter(pk=hold).exists():
            raise Refusal(_("This export waited too long. Take it again."))
        return cls(hold, Program.from_json(program), [Column(*column) for column in columns])

    @cached_property
    def count(self) -> int:
        return current_engine().count(self.program, self._manifest())[0]

    @property
    def suppressed(self) -> int:
        if self.matched is None or self.matched == self.program:
            return 0
        return Frozen(self.hold, self.matched, []).count - self.count

    def audience(self, first: int = 0) -> Iterator[tuple[int, Bits]]:
        """The audience's chunks that are not empty, from number `first` on."""
        manifest = {number: refs for number, refs in self._manifest().items() if number >= first}
        members = current_engine().members(self.program, manifest)
        return ((number, bits) for number, bits in members if bits)

    def _manifest(self) -> chunks.Manifest:
        return chunks.manifest(self.program.sources, hold=self.hold)
