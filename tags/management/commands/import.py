import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from config.commands import BitsiftCommand
from config.errors import Refusal, quoted
from tags.imports import importing, rejects, requests, summaries, transcript, turns
from tags.imports.kinds import KINDS
from tags.imports.options import (
    Blank,
    DateOrder,
    DecimalMark,
    Lookalikes,
    Mode,
    Repeats,
    TagLists,
    Totals,
)
from tags.imports.report import Report
from tags.management.flags import add_layout_flags


class Command(BitsiftCommand):
    help = "Import a table of users, a list for one tag, or a log. All or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("file", type=Path, help="CSV, text, a workbook or a bitmap; may be gzipped")
        add("--tag", help="read the file as a list of users for this tag")
        add("--mode", choices=Mode.values, default=Mode.ADD, help="what a list does to its tag")
        add("--event", help="read the file as a log of this event")
        add("--event-column", default="", metavar="NAME", help="a log's column of event names")
        add("--date-column", default="", metavar="NAME", help="a log's column of dates or times")
        add("--day", default="", metavar="DATE", help="everyone listed did --event on this day")
        add("--id-column", default="", metavar="NAME", help="the column of user IDs")
        add(
            "--column",
            action="append",
            default=[],
            metavar="NAME=KIND",
            help=f"read a column as one of: {', '.join(KINDS)}",
        )
        add(
            "--into",
            action="append",
            default=[],
            metavar="COLUMN=NAME",
            help="write a column to the tag or attribute of another name",
        )
        add("--date-order", choices=DateOrder.values, default="", help="settles 03/04/2024")
        add("--decimal", choices=DecimalMark.values, default="", help="settles 1,234")
        add("--blank", choices=Blank.values, default=Blank.KEEP, help="what a blank cell does")
        add("--lookalikes", choices=Lookalikes.values, default="", help="whether 123 is user 00123")
        add("--totals", choices=Totals.values, default="", help="for users who have a sum already")
        add("--tags", choices=TagLists.values, default="", help="what a tags column does")
        add("--lift-suppression", action="store_true", help="let the file undo opt-outs")
        add("--allow-erased", action="store_true", help="bring back the erased users it names")
        add("--skip-bad-rows", action="store_true", help="reject bad rows, and import the rest")
        add("--known-only", action="store_true", help="reject the rows of unknown IDs")
        add("--retire-absent", action="store_true", help="the file is the whole user base")
        add("--rejected", type=Path, metavar="FILE", help="write the rejected rows here, as CSV")
        add("--as-before", action="store_true", help="reuse the choices made for these columns")
        add(
            "--repeats",
            choices=Repeats.values,
            default=Repeats.REFUSE,
            help="what to do when one user's rows differ",
        )
        add_layout_flags(parser)
        add("--dry-run", action="store_true", help="report, and change nothing")
        add("--json", action="store_true", help="print the report as JSON")

    def handle(self, *, file: Path, dry_run: bool, rejected: Path | None, **flags: Any) -> None:
        options = requests.from_flags(flags)
        name = (file.name or str(file)).encode(errors="replace").decode()
        if rejected:
            _check_destination(rejected, file)
        with rejects.writing_to(rejected) as sink:
            if dry_run:
                report = Report()
                importing.preview(file, name, options, report, self.progress(), sink)
            else:
                report = turns.apply(file, name, options, self.progress(), self.note, sink)
        for note in transcript.notes(report):
            self.note(note)
        if flags["json"]:
            self.stdout.write(json.dumps(summaries.for_programs(report), ensure_ascii=False))
        else:
            self.stdout.write("\n".join(transcript.lines(report)))


def _check_destination(rejected: Path, file: Path) -> None:
    usable = rejected.is_file() if rejected.exists() else rejected.parent.is_dir()
    if not usable or rejected.resolve() == file.resolve():
        cause = _("--rejected needs a file of its own in a folder that exists, not %s.")
        raise Refusal(cause % quoted(str(rejected)))
