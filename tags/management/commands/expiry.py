from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import Refusal, quoted
from core.web import whole_number
from tags.catalogue import targets
from tags.events import expiry
from tags.models import Kind


class Command(BitsiftCommand):
    help = "Have the worker expire an event's old occurrences, and print the change's number."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("event")
        parser.add_argument("days", help="how many to keep, today included, or never")
        parser.add_argument("--dry-run", action="store_true", help="only say what would expire")

    def handle(self, *, event: str, days: str, dry_run: bool, **rest: Any) -> None:
        named, keep = targets.named(Kind.EVENT, event), whole_number(days)
        if keep is None and days != "never":
            raise Refusal(_("Give a number of days, or “never”."))
        if keep is not None:
            say, due = self.stdout.write if dry_run else self.note, expiry.preview(named, keep)
            said = {"day": due.last_day, "count": f"{due.occurrences:,}"}
            say(_("Occurrences up to %(day)s, which expire: %(count)s.") % said)
            for segment in due.segments:
                say(_("Segment that stands in the way: %s") % quoted(segment.name))
        if not dry_run and (change := expiry.choose(Actor.at_shell(), named, keep)):
            self.stdout.write(str(change))
