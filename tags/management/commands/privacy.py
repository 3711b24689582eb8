from argparse import ArgumentParser
from typing import Any

from accounts.roles import Actor
from core.commands import BitsiftCommand
from tags.catalogue import privacy, targets
from tags.models import Kind


class Command(BitsiftCommand):
    help = "Make an attribute public or private, and print the change's number if it was not."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("attribute")
        parser.add_argument("state", choices=["public", "private"])

    def handle(self, *, attribute: str, state: str, **rest: Any) -> None:
        named = targets.named(Kind.ATTRIBUTE, attribute)
        if change := privacy.mark(Actor.at_shell(), named, state == "private")[1]:
            self.stdout.write(str(change))
