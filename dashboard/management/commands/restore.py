from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from dashboard.backups import restore


class Command(BitsiftCommand):
    help = "Fill an empty installation, on SQLite or PostgreSQL, from a backup."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        self.note(_("Users restored: %s.") % f"{restore(Actor.at_shell(), file):,}")
