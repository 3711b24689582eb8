from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from core.commands import BitsiftCommand
from tags.imports.id_lists import OPTIONS, Seen, listed
from tags.imports.options import from_flags
from tags.management.flags import add_flags


class Command(BitsiftCommand):
    help = "Print the distinct IDs in some files, sorted. Stores nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", type=Path, metavar="FILE", help="whatever import --tag reads")
        which = parser.add_mutually_exclusive_group()
        which.add_argument("--once", action="store_true", help="only IDs that occur once")
        which.add_argument("--repeated", action="store_true", help="only IDs that occur again")
        add("--count", action="store_true", help="print only how many")
        add_flags(parser, OPTIONS)

    def handle(
        self, *, files: list[Path], once: bool, repeated: bool, count: bool, **flags: Any
    ) -> None:
        seen = Seen.ONCE if once else Seen.REPEATEDLY if repeated else Seen.AT_ALL
        with listed(files, from_flags(flags), self.progress()) as listing:
            for note in listing.notes:
                self.note(note)
            for lines in [f"{listing.count(seen)}\n"] if count else listing.lines(seen):
                self.stdout.write(lines)
            self.stdout.flush()
