from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

from config.accounts.roles import Actor
from config.commands import BitsiftCommand
from tags.exchange import adopting, summaries
from tags.imports import turns


class Command(BitsiftCommand):
    help = "Import the bitmaps that an application keeps in its Redis, which is only read."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("pattern", help="like tag:{tag}, sign:{yyyymmdd} or login:{user}:{yyyy}")
        add("--redis", required=True, metavar="URL", help="the application's Redis")
        add("--event", metavar="NAME", help="default: the pattern's own words")
        add("--allow-erased", action="store_true", help="bring erased users back")
        add("--dry-run", action="store_true", help="report, and change nothing")
        add("--json", action="store_true", help="print the report as JSON")

    def handle(
        self, *, pattern: str, redis: str, event: str | None, dry_run: bool, json: bool, **rest: Any
    ) -> None:
        with nullcontext() if dry_run else turns.import_at_shell(self.note):
            done = adopting.adopt(
                Actor.at_shell(),
                redis,
                pattern,
                event,
                dry_run=dry_run,
                allow_erased=rest["allow_erased"],
                progress=self.progress(),
            )
        self.stdout.write(summaries.as_json(done) if json else "\n".join(summaries.as_lines(done)))
