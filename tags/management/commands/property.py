from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import Refusal, quoted
from tags.catalogue import targets
from tags.events import property_admin
from tags.models import Kind, Property
from tags.segments import saved
from tags.store import compaction

ACTIONS = ["public", "private", "delete", "accept-number", "accept-text"]


class Command(BitsiftCommand):
    help = "List an event's properties, or change one and print the change's number."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("event")
        parser.add_argument("name", nargs="?")
        parser.add_argument("action", nargs="?", choices=ACTIONS)
        parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")

    def handle(
        self, *, event: str, name: str | None, action: str | None, dry_run: bool, **rest: Any
    ) -> None:
        named = targets.named(Kind.EVENT, event)
        if dry_run and action != "delete":
            raise Refusal(_("--dry-run goes only with delete."))
        chosen = [property_admin.named(named, name)] if name else property_admin.of_event(named)
        for each in chosen:
            if not action:
                state = "deleted" if each.deleted else "private" if each.is_private else "public"
                self.stdout.write(f"{each.name}\t{each.holds}\t{state}")
            elif change := self._do(action, each, dry_run):
                self.stdout.write(str(change))

    def _do(self, action: str, property: Property, dry_run: bool) -> int | None:
        if action in ("public", "private"):
            return property_admin.mark(Actor.at_shell(), property, action == "private")
        if action != "delete":
            return property_admin.accept(Actor.at_shell(), property, action.removeprefix("accept-"))
        say = self.stdout.write if dry_run else self.note
        reach = {what: f"{n:,}" for what, n in property_admin.reach(property)._asdict().items()}
        say(_("Occurrences that lose it: %(occurrences)s. Their users: %(users)s.") % reach)
        if dry_run:
            for segment in saved.using(property):
                say(_("Segment that stands in the way: %s") % quoted(segment.name))
            return None
        change = property_admin.delete(Actor.at_shell(), property)
        compaction.clear(whatever_its_size=True)
        return change
