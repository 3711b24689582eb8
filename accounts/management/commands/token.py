from argparse import ArgumentParser
from typing import Any

from accounts import tokens
from accounts.roles import Role
from core.commands import BitsiftCommand


class Command(BitsiftCommand):
    help = "Print a new API token. It is shown only this once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="what the history will call it")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--may-export", action="store_true", help="let an operator export")
        parser.add_argument(
            "--known-names", action="store_true", help="let it create no tag, attribute or event"
        )

    def handle(self, *, name: str, role: str, may_export: bool, **options: Any) -> None:
        self.stdout.write(tokens.issue(name, role, may_export, options["known_names"]))
