from collections.abc import Iterator
from typing import Protocol

from tags.bitmaps.bits import Bits
from tags.query.program import Program
from tags.store.chunks import Manifest


class Engine(Protocol):
    """Runs a program over the chunks of a manifest. It holds no truth of its own."""

    def count(self, program: Program, manifest: Manifest) -> list[int]:
        """The size of each output."""

    def members(self, program: Program, manifest: Manifest) -> Iterator[tuple[int, Bits]]:
        """The first output, chunk by chunk in the manifest's order, computed as it is asked for."""

    def describe(self) -> str:
        """What is answering right now, for the footer."""
