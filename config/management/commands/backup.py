from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.backups.keeping import back_up
from config.commands import BitsiftCommand


class Command(BitsiftCommand):
    help = "Write the whole installation, as of one moment, to a file. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        done = {"count": f"{back_up(Actor.at_shell(), file):,}", "file": file}
        self.note(_("Users backed up to %(file)s: %(count)s.") % done)
