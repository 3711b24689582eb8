from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config.commands import BitsiftCommand
from tags.imports.options import Options
from tags.lists.listing import OPTIONS, listed
from tags.lists.tallies import Seen
from tags.management.flags import add_layout_flags


class Command(BitsiftCommand):
    help = "Print the distinct IDs in some files, sorted. Stores nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", type=Path, metavar="FILE", help="whatever import --tag reads")
        which = parser.add_mutually_exclusive_group()
        which.add_argument("--once", action="store_true", help="only IDs that occur once")
        which.add_argument("--repeated", action="store_true", help="only IDs that occur again")
        add("--count", action="store_true", help="print only how many")
        add("--id-column", default="", metavar="NAME", help="the column of user IDs")
        add_layout_flags(parser)

    def handle(
        self, *, files: list[Path], once: bool, repeated: bool, count: bool, **flags: Any
    ) -> None:
        seen = Seen.ONCE if once else Seen.REPEATEDLY if repeated else Seen.AT_ALL
        options = Options(**{name: flags[name] for name in OPTIONS})
        with listed(files, options, self.progress()) as listing:
            for note in listing.notes:
                self.note(note)
            for lines in [f"{listing.count(seen)}\n"] if count else listing.lines(seen):
                self.stdout.write(lines)
            self.stdout.flush()
