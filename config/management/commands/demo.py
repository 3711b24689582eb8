from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from config import demo
from config.accounts.roles import Actor
from config.commands import BitsiftCommand


class Command(BitsiftCommand):
    help = "Fill an empty installation with generated data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--users", type=int, default=demo.USERS)

    def handle(self, *, users: int, **options: Any) -> None:
        demo.fill(Actor.at_shell(), users, self.progress())
        self.note(_("Made %s demo users.") % f"{users:,}")
