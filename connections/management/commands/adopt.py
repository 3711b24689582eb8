import json
from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

from accounts.roles import Actor
from connections import adopt
from core.commands import BitsiftCommand
from tags.imports import importing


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

    def handle(self, *, pattern: str, redis: str, event: str | None, **flags: Any) -> None:
        switches = {name: flags[name] for name in ("dry_run", "allow_erased")}
        with nullcontext() if flags["dry_run"] else importing.turn_at_shell(self.note):
            done = adopt.adopt(Actor.at_shell(), redis, pattern, event, self.progress(), **switches)
        if flags["json"]:
            self.stdout.write(json.dumps(adopt.for_programs(done), ensure_ascii=False))
        else:
            self.stdout.write("\n".join(adopt.as_lines(done)))
