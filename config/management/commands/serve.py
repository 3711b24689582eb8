from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

from config.commands import BitsiftCommand
from config.local_redis import private_redis
from config.serve import serve


class Command(BitsiftCommand):
    help = "Run the web server and the job worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", default=8000, type=int)
        parser.add_argument(
            "--local-redis", action="store_true", help="start a private redis-server and use it"
        )

    def handle(self, *, host: str, port: int, local_redis: bool, **options: Any) -> None:
        with private_redis() if local_redis else nullcontext():
            serve(host, port, self.note)
