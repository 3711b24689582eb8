from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import quoted
from tags.erasure import finish, named_users, requests
from tags.exports import files
from tags.imports.options import LAYOUT, from_flags, matched_attribute
from tags.management.flags import add_flags
from tags.store import compaction
from tags.store.ids import clean_id


class Command(BitsiftCommand):
    help = "Remove users from everything but backups. It cannot be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ids", nargs="*", metavar="ID")
        parser.add_argument("--file", type=Path, help="IDs in whatever import --tag reads")
        parser.add_argument("--id-column", default="", metavar="NAME", help="in that file")
        parser.add_argument(
            "--match", default="", metavar="ATTRIBUTE", help="they are values of this text, not IDs"
        )
        parser.add_argument(
            "--all-matches", action="store_true", help="erase every user who shares such a value"
        )
        add_flags(parser, LAYOUT)
        parser.add_argument("--dry-run", action="store_true", help="only say what would go")

    def handle(self, *, ids: list[str], file: Path | None, dry_run: bool, **options: Any) -> None:
        from_file, notes = requests.ids_in(file, from_flags(options)) if file else ([], [])
        wanted = [*map(clean_id, ids), *from_file]
        for note in notes:
            self.note(note)
        named = named_users.find(wanted, options["match"], all_matches=options["all_matches"])
        plan = requests.preview(named.unless_doubtful().ids, named.unmatched)
        self._describe(plan, options["match"])
        if dry_run:
            self.stdout.write(_("Users who would be erased: %s.") % f"{plan.users:,}")
            return
        change = requests.carry_out(Actor.at_shell(), plan).change
        compaction.clear(whatever_its_size=True)
        self.stdout.write(_("Users erased: %s.") % f"{plan.users:,}")
        for erasure, left in finish.unfinished():
            if erasure.change == change:
                self.note(_("The erasure has not finished, and will by itself.") + f" {left}")

    def _describe(self, plan: requests.Plan, match: str) -> None:
        for upload in plan.uploads:
            self.stdout.write(_("Upload to be deleted: %s") % quoted(upload.file_name))
        for export in plan.exports:
            self.stdout.write(
                _("Export file to be deleted: %(name)s (export %(number)s)")
                % {"name": quoted(files.download_name(export)), "number": export.pk}
            )
        for segment in plan.segments:
            self.stdout.write(_("Segment that loses an ID or a text: %s") % quoted(segment.name))
        if plan.unknown and matched_attribute(match):
            self.note(_("Values that are no user's: %s.") % f"{plan.unknown:,}")
        elif plan.unknown:
            self.note(
                _(
                    "IDs that are no user's: %s. Leading zeros count, and so does letter case"
                    " outside e-mail addresses."
                )
                % f"{plan.unknown:,}"
            )
        if plan.suppressed:
            self.note(
                _("Suppressed users among them, who stay so if they come back: %s.")
                % f"{plan.suppressed:,}"
            )
