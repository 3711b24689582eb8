import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from connections import saved
from connections.models import Connection
from core.commands import BitsiftCommand
from core.errors import quoted


class Command(BitsiftCommand):
    help = "Store where and how to connect. A new webhook's signing key is printed, once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("name", nargs="?", help="without one, all are listed")
        add("url", nargs="?", default="", help="- reads it from standard input")
        add("--private-key", type=Path, metavar="FILE", help="for SFTP")
        add("--alerts", choices=["on", "off"], help="tell this webhook of held and failed runs")
        add("--new-secret", action="store_true", help="give the webhook another signing key")
        add("--test", action="store_true", help="connect to it")
        add("--delete", action="store_true")

    def handle(self, *, name: str | None, url: str, private_key: Path | None, **flags: Any) -> None:
        actor, alerts = Actor.at_shell(), {"on": True, "off": False}.get(flags["alerts"])
        if name is None:
            for each in Connection.objects.all():
                self.stdout.write(f"{each.name}\t{each.address}")
            return
        if flags["delete"]:
            saved.delete(actor, saved.named(Connection, name))
            self.note(_("Deleted %s.") % quoted(name))
            return
        if url or private_key or alerts is not None or flags["new_secret"]:
            connection, secret = saved.put(
                actor,
                name,
                sys.stdin.readline() if url == "-" else url,
                private_key=private_key.read_text(errors="replace") if private_key else "",
                alerts=alerts,
                new_secret=flags["new_secret"],
            )
            if secret:
                self.stdout.write(secret)
        else:
            connection = saved.named(Connection, name)
        if flags["test"]:
            saved.test(actor, connection)
        said = _("%(name)s reaches %(address)s.") if flags["test"] else "%(name)s: %(address)s"
        self.note(said % {"name": quoted(connection.name), "address": connection.address})
