from argparse import ArgumentParser
from typing import Any

from accounts.roles import Actor
from connections.management.saving import SavingCommand
from connections.models import Source
from connections.saved import named
from connections.sources import saved


class Command(SavingCommand):
    help = "Save, show or delete a source."
    model, settings, service = Source, saved.SourceSettings, saved

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reset", action="store_true", help="its next run reads everything")

    def handle(self, *, reset: bool = False, **flags: Any) -> None:
        if reset:
            saved.reset(Actor.at_shell(), named(Source, flags["name"] or ""))
        super().handle(**flags)
