from argparse import ArgumentParser
from typing import Any

from accounts import staff
from accounts.roles import STAFF_ROLES
from core.commands import BitsiftCommand


class Command(BitsiftCommand):
    help = "Add a staff account and print its generated password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        roles = [role.value for role in STAFF_ROLES]
        parser.add_argument("--role", required=True, choices=roles)
        parser.add_argument("--may-export", action="store_true", help="let an operator export")

    def handle(self, *, name: str, role: str, may_export: bool, **options: Any) -> None:
        self.stdout.write(staff.create(name, role, may_export))
