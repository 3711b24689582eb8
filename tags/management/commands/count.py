from argparse import ArgumentParser
from typing import Any

from accounts.roles import Actor
from core.commands import BitsiftCommand
from tags.segments import audiences
from tags.segments.asked import parse_checked


class Command(BitsiftCommand):
    help = "Print how many users match a query."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query", help="for example: 'vip AND NOT churned'")

    def handle(self, *, query: str, **options: Any) -> None:
        self.stdout.write(str(audiences.count(parse_checked(Actor.at_shell(), query))))
