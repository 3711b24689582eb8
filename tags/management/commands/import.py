import json
import shutil
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core import scratch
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
        kinds = "CSV, text, a workbook, Parquet, JSON or a bitmap, or a gzip or ZIP file of one"
        add("file", help=f"{kinds}; - is standard input")
        add_flags(parser, OPTIONS)
        add("--rejected", type=Path, metavar="FILE", help="write the rejected rows here, as CSV")
        add("--dry-run", action="store_true", help="report, and change nothing")
        add("--json", action="store_true", help="print the report as JSON")

    def handle(self, *, file: str, dry_run: bool, rejected: Path | None, **flags: Any) -> None:
        options = from_flags(flags)
        if rejected:
            _check_destination(rejected, Path(file))
        rejects = Rejects(rejected) if rejected else None
        with _saved(file) as origin:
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


@contextmanager
def _saved(file: str) -> Iterator[importing.File]:
    """Standard input is saved first, since a file is read more than once."""
    if file != "-":
        name = Path(file).name or file
        yield importing.File(Path(file), name.encode(errors="replace").decode())
        return
    with scratch.folder() as folder:
        with (folder / "input").open("wb") as out:
            shutil.copyfileobj(sys.stdin.buffer, out)
        yield importing.File(folder / "input", _("standard input"))


def _check_destination(rejected: Path, file: Path) -> None:
    usable = rejected.is_file() if rejected.exists() else rejected.parent.is_dir()
    if not usable or rejected.resolve() == file.resolve():
        cause = _("--rejected needs a file of its own in a folder that exists, not %s.")
        raise Refusal(cause % quoted(str(rejected)))
