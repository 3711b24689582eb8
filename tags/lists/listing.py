"""Sorting and counting the IDs in files. Nothing is stored."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from config.jobs.running import Progress
from tags.imports.options import Options
from tags.imports.problems import Problem
from tags.imports.report import Report
from tags.lists.reading import Reader
from tags.lists.tallies import IntegerTally, Seen, TextTally

OPTIONS = ("id_column", "format", "encoding", "sheet", "header", "hidden_rows")


@dataclass
class Listing:
    integers: IntegerTally
    texts: TextTally
    notes: list[str]

    def count(self, seen: Seen) -> int:
        return self.integers.count(seen) + self.texts.count(seen)

    def lines(self, seen: Seen) -> Iterator[str]:
        """Many whole lines at a time: plain integers below 2^32 ascending, then the rest."""
        for numbers in self.integers.ascending(seen):
            as_one_list = pa.ListArray.from_arrays([0, len(numbers)], pc.cast(numbers, pa.string()))
            yield pc.binary_join(as_one_list, "\n")[0].as_py() + "\n"
        for texts in self.texts.ascending(seen):
            yield "\n".join(texts) + "\n"


@contextmanager
def listed(
    paths: Sequence[Path], options: Options, progress: Progress, called: str = ""
) -> Iterator[Listing]:
    """`called` is the name of a file that is stored under another."""
    with closing(TextTally()) as texts:
        listing = Listing(IntegerTally(), texts, [])
        reader = Reader(listing.integers, texts, options)
        for path in paths:
            name, report = (called or str(path)).encode(errors="replace").decode(), Report()
            try:
                reader.read(path, name, report, progress)
            except Refusal as refusal:
                raise Refusal(_about(name, _advised(refusal))) from None
            listing.notes += [_about(name, note) for note in report.notes]
        yield listing


def _advised(refusal: Refusal) -> str:
    """Without a remedy that only an import has."""
    if isinstance(refusal, Problem) and refusal.option not in OPTIONS:
        return refusal.cause
    return str(refusal)


def _about(name: str, message: str) -> str:
    return _("In %(file)s: %(message)s") % {"file": quoted(name), "message": message}
