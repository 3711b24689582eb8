"""An audience and its columns, pinned at one moment, to be read at leisure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from config.errors import Refusal
from tags.bitmaps.bits import SHIFT, Bits
from tags.engines import current_engine
from tags.models import FIRST_DICTIONARY_POSITION, Hold, Kind, Target
from tags.query.program import Program, Source
from tags.query.tree import Query
from tags.store import chunks, holds
from tags.store.catalogue import program_for
from tags.store.lock import writing

FIRST_TEXT_CHUNK = FIRST_DICTIONARY_POSITION >> SHIFT


class Column(NamedTuple):
    name: str
    target: int
    labels: list[tuple[int, str]]  # What the cell says for a user in each part.
    otherwise: str | None

    @classmethod
    def of(cls, target: Target) -> "Column":
        if target.kind == Kind.TAG:
            return cls(target.name, target.pk, [(0, "yes")], "no")
        return cls(target.name, target.pk, list(target.choices.values_list("pk", "name")), None)

    @property
    def sources(self) -> list[Source]:
        return [Source(self.target, part) for part, label in self.labels]


@dataclass
class Frozen:
    """Whoever holds one must `release` it."""

    hold: int
    program: Program
    columns: list[Column]

    @classmethod
    def take(cls, query: Query, targets: Sequence[Target]) -> "Frozen":
        with writing():
            program, columns = program_for([query]), [Column.of(target) for target in targets]
            sources = [*program.sources, *(source for c in columns for source in c.sources)]
            return cls(holds.pin_present(sources), program, columns)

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

    def audience(self, first: int = 0) -> Iterator[tuple[int, Bits]]:
        """The audience's chunks that are not empty, from number `first` on."""
        manifest = {number: refs for number, refs in self._manifest().items() if number >= first}
        members = current_engine().members(self.program, manifest)
        return ((number, bits) for number, bits in members if bits)

    def _manifest(self) -> chunks.Manifest:
        return chunks.manifest(self.program.sources, hold=self.hold)
