from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import quoted
from leaderboard import actions, hosts, rooms


class Command(BitsiftCommand):
    help = "Set a room's host, or delete the room."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("room", help="its key")
        action = parser.add_mutually_exclusive_group(required=True)
        action.add_argument("--host", help="its host, or '' for none")
        action.add_argument("--delete", action="store_true", help="with all its gifts")

    def handle(self, *, room: str, host: str | None, delete: bool, **options: Any) -> None:
        found, actor = rooms.named(room), Actor.at_shell()
        if delete:
            said = _("%(name)s is deleted. Change %(change)s can be undone.")
            change = actions.delete(actor, found)
            self.stdout.write(said % {"name": quoted(found.key), "change": change})
        else:
            hosts.correct(actor, found, hosts.clean(host))
            self.stdout.write(_("The host is saved."))
