from argparse import SUPPRESS, ArgumentParser
from typing import Any

from core.commands import BitsiftCommand, end_with_parent
from jobs.worker import work


class Command(BitsiftCommand):
    help = "Run the job worker alone. `serve` starts one by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--attached", action="store_true", help=SUPPRESS)

    def handle(self, *, attached: bool, **options: Any) -> None:
        if attached:
            end_with_parent()
        work()
