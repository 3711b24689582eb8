import json
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from tags.history import entries, undo


class Command(BitsiftCommand):
    help = "Take a change back, and keep all later ones."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("change", type=int, help="its number in the history")
        parser.add_argument("--dry-run", action="store_true", help="only say what would change")
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(self, *, change: int, dry_run: bool, as_json: bool, **options: Any) -> None:
        outcome = undo.preview(change) if dry_run else undo.undo(Actor.at_shell(), change)
        if as_json:
            self.stdout.write(json.dumps(asdict(outcome)))
            return
        lead = _("Would undo: %s") if dry_run else _("Undone: %s")
        self.stdout.write(lead % entries.sentence(undo.find(change)))
        counts = {name: f"{count:,}" for name, count in outcome.totals.items()}
        self.stdout.write(
            _(
                "Users who leave: %(retired)s. Who return: %(new_users)s."
                " Tags and values set back: %(added)s. Cleared: %(removed)s."
            )
            % counts
        )
        if outcome.occurrences:
            rows = outcome.rows
            counts = {"removed": f"{rows.removed:,}", "back": f"{rows.added + rows.corrected:,}"}
            self.stdout.write(_("Occurrences removed: %(removed)s. Set back: %(back)s.") % counts)
