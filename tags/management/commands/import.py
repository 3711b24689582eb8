import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import Refusal, quoted
from tags.imports import footprints, importing, reports
from tags.imports.options import OPTIONS, from_flags
from tags.imports.rejects import Rejects
from tags.management.flags import add_flags


class Command(BitsiftCommand):
    help = "Import a table of users, a list for one tag, or a log. All or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("file", type=Path, help="CSV, text, a workbook or a bitmap; may be gzipped")
        add_flags(parser, OPTIONS)
        add("--rejected", type=Path, metavar="FILE", help="write the rejected rows here, as CSV")
        add("--dry-run", action="store_true", help="report, and change nothing")
        add("--json", action="store_true", help="print the report as JSON")

    def handle(self, *, file: Path, dry_run: bool, rejected: Path | None, **flags: Any) -> None:
        options = from_flags(flags)
        origin = importing.File(file, (file.name or str(file)).encode(errors="replace").decode())
        if rejected:
            _check_destination(rejected, file)
        rejects = Rejects(rejected) if rejected else None
        if dry_run:
            report = importing.preview(origin, options, self.progress(), rejects)
        else:
            with importing.turn_at_shell(self.note, footprints.of(origin, options)) as attempt:
                asked = origin, options, Actor.at_shell(), self.progress(), rejects
                with importing.applying(*asked, began=attempt.job.created_at) as report:
                    attempt.finish({})
        for remark in reports.remarks(report):
            self.note(remark)
        if flags["json"]:
            self.stdout.write(json.dumps(reports.for_programs(report), ensure_ascii=False))
        else:
            self.stdout.write("\n".join(reports.lines(report)))


def _check_destination(rejected: Path, file: Path) -> None:
    usable = rejected.is_file() if rejected.exists() else rejected.parent.is_dir()
    if not usable or rejected.resolve() == file.resolve():
        cause = _("--rejected needs a file of its own in a folder that exists, not %s.")
        raise Refusal(cause % quoted(str(rejected)))
