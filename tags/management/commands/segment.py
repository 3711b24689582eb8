from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import Refusal
from tags.models import Segment
from tags.segments import ownership, saved


class Command(BitsiftCommand):
    help = "List the segments with their owners. Or change one's owner, lock it or archive it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?")
        parser.add_argument("--owner", help="an account or a token")
        parser.add_argument("--locked", action=BooleanOptionalAction)
        parser.add_argument("--archived", action=BooleanOptionalAction)

    def handle(self, *, name: str | None, **options: Any) -> None:
        wanted = {field: options[field] for field in ("owner", "locked", "archived")}
        changing = any(value is not None for value in wanted.values())
        if changing and name is None:
            raise Refusal(_("Name the segment to change."))
        segments = list(Segment.objects.all()) if name is None else [saved.named(name)]
        for segment in segments:
            if changing:
                segment = ownership.change(Actor.at_shell(), segment, **wanted)
            states = [state for state in ("locked", "archived") if getattr(segment, state)]
            self.stdout.write("\t".join([segment.name, segment.owner, *states]))
