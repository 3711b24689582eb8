from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from dashboard.demo import install


class Command(BitsiftCommand):
    help = "Fill an empty installation with generated data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--users", type=int, default=install.USERS)

    def handle(self, *, users: int, **options: Any) -> None:
        install.fill(Actor.at_shell(), users, self.progress())
        self.note(_("Made %s demo users.") % f"{users:,}")
