import os
import sys
import threading
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from config.commands import BitsiftCommand
from config.jobs.worker import work


class Command(BitsiftCommand):
    help = "Run the job worker alone. `serve` starts one by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--attached", action="store_true", help=SUPPRESS)

    def handle(self, *, attached: bool, **options: Any) -> None:
        if attached:
            threading.Thread(target=_end_with_parent, daemon=True).start()
        work()


def _end_with_parent() -> None:
    """The server holds our standard input open for as long as it lives, however it ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
