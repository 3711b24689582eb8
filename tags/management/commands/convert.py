from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from tags.catalogue import conversions, recoding, targets


class Command(BitsiftCommand):
    help = "Convert a tag or attribute to another kind, and print the change's number."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("kind", choices=recoding.convertible())
        parser.add_argument(
            "--fill", action="store_true", help="give users without the tag no or 0, not no value"
        )
        parser.add_argument("--drop", action="store_true", help="drop values that do not fit")
        parser.add_argument(
            "--dry-run", action="store_true", help="say how many values fit, and change nothing"
        )

    def handle(
        self, *, name: str, kind: str, fill: bool, drop: bool, dry_run: bool, **rest: Any
    ) -> None:
        target, wish = targets.named_of_any_kind(name), conversions.Wish(kind, fill, drop)
        if not dry_run:
            self.stdout.write(str(conversions.convert(Actor.at_shell(), target, wish)[1]))
            return
        plan = conversions.preview(target, wish)
        self.stdout.write(_("Users whose value would be converted: %s.") % f"{plan.kept:,}")
        if exposure := conversions.exposure(target, wish):
            self.stdout.write(str(exposure.value))
        if plan.misfits:
            self.stdout.write(conversions.misfits(plan, wish))
