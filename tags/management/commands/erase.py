from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.commands import BitsiftCommand
from tags.erasure import erasing, listed, residue
from tags.store.ids import clean_id


class Command(BitsiftCommand):
    help = "Remove users from everything but backups. It cannot be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ids", nargs="*", metavar="ID")
        parser.add_argument("--file", type=Path, help="IDs in whatever import --tag reads")
        parser.add_argument("--id-column", default="", metavar="NAME", help="in that file")
        parser.add_argument("--dry-run", action="store_true", help="only count them")

    def handle(self, *, ids: list[str], file: Path | None, dry_run: bool, **options: Any) -> None:
        from_file, notes = listed.ids_in(file, options["id_column"]) if file else ([], [])
        wanted = [*map(clean_id, ids), *from_file]
        for note in notes:
            self.note(note)
        if dry_run:
            erasure = erasing.preview(wanted)
        else:
            erasure = erasing.erase(Actor.at_shell(), wanted)
            residue.clear(whatever_its_size=True)
        lead = _("Users who would be erased: %s.") if dry_run else _("Users erased: %s.")
        self.stdout.write(lead % f"{erasure.users:,}")
        if erasure.unknown:
            self.note(
                _("IDs that are no user's: %s. Letter case and leading zeros count.")
                % f"{erasure.unknown:,}"
            )
        if erasure.suppressed:
            self.note(
                _("Suppressed users among them, who will not be so if they come back: %s.")
                % f"{erasure.suppressed:,}"
            )
