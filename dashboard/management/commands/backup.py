from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from dashboard.backups import back_up


class Command(BitsiftCommand):
    help = "Write the whole installation, as of one moment, to a file. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        done = {"count": f"{back_up(Actor.at_shell(), file):,}", "file": file}
        self.note(_("Users backed up to %(file)s: %(count)s.") % done)
