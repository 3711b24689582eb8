from argparse import ArgumentParser
from typing import Any

from config.commands import BitsiftCommand
from config.serve import serve


class Command(BitsiftCommand):
    help = "Run the web server and the job worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", default=8000, type=int)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        serve(host, port, self.note)
