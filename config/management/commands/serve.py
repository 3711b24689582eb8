import socket
from argparse import SUPPRESS, ArgumentParser
from contextlib import nullcontext
from typing import Any

from config.commands import BitsiftCommand, end_with_parent
from config.local_redis import private_redis
from config.serve import serve, web_server


class Command(BitsiftCommand):
    help = "Run the web server and the job worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", default=8000, type=int)
        parser.add_argument("--processes", default=1, type=int, help="web processes on this port")
        parser.add_argument("--workers", default=1, type=int, help="jobs that run at once")
        for flag, nodes, says in (
            ("--local-redis", 1, "start a private redis-server and use it"),
            ("--local-cluster", 3, "start a private Redis Cluster of three and use it"),
        ):
            parser.add_argument(flag, dest="nodes", action="store_const", const=nodes, help=says)
        parser.add_argument("--listener", type=int, help=SUPPRESS)

    def handle(self, *, host: str, port: int, nodes: int | None, **options: Any) -> None:
        if options["listener"]:
            end_with_parent()
            web_server(socket.socket(fileno=options["listener"]), host).run()
            return
        with private_redis(nodes) if nodes else nullcontext():
            serve(host, port, self.note, options["processes"], options["workers"])
