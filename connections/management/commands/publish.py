from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from connections.publish import publish
from core.commands import BitsiftCommand
from tags.segments.asked import parse_checked


class Command(BitsiftCommand):
    help = "Replace a Redis key with the users who match a query, for applications to GETBIT."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query")
        parser.add_argument("key")
        parser.add_argument("--redis", required=True, metavar="URL", help="the application's Redis")

    def handle(self, *, query: str, key: str, redis: str, **rest: Any) -> None:
        actor = Actor.at_shell()
        export = publish(actor, parse_checked(actor, query), redis, key)
        done = {"key": export.title, "count": f"{export.count:,}"}
        self.note(_("Users published to %(key)s: %(count)s.") % done)
