from argparse import ArgumentParser
from typing import Any

from accounts import staff
from core.commands import BitsiftCommand


class Command(BitsiftCommand):
    help = "Give an account a new generated password, print it, sign the account out and unlock it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", default="admin")

    def handle(self, *, name: str, **options: Any) -> None:
        self.stdout.write(staff.reset_password(name))
