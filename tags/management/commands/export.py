import sys
from argparse import ArgumentParser
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.commands import BitsiftCommand
from config.errors import Refusal, quoted
from tags.exports import columns, files, sending, taking
from tags.exports.formats import FORMATS
from tags.exports.sending import Sending, Since
from tags.store.catalogue import parse


class Command(BitsiftCommand):
    help = "Write the users who match a query, without the suppressed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query")
        parser.add_argument("--format", choices=FORMATS, help="default: by FILE's ending, or csv")
        parser.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="NAME",
            help="a tag, an attribute, GROUP=mask or GROUP=mask:a,b,c; may be repeated",
        )
        parser.add_argument(
            "--only",
            choices=[Since.ENTERED.value, Since.LEFT.value],
            help='for segment("name"): those who entered, or left, since its last export',
        )
        parser.add_argument("--split", type=int, metavar="N", help="a ZIP of files of N rows")

    def handle(self, *, format: str | None, output: Path | None, **options: Any) -> None:
        by_ending = {f".{each.extension}": name for name, each in FORMATS.items()}
        chosen = FORMATS[format or by_ending.get(output.suffix.lower() if output else "", "csv")]
        if (chosen.name == "xlsx" or options["split"]) and not output and sys.stdout.isatty():
            raise Refusal(_("This kind of file cannot be shown here. Add --output FILE."))
        wanted = [columns.named(spec) for spec in options["column"]]
        query, segment = sending.segment_in(parse(options["query"]))
        how = Sending(segment, Since(options["only"] or ""), options["split"])
        with _destination(output) as out:
            export, frozen = taking.take(
                Actor.at_shell(), query, chosen, wanted, str(segment or ""), how
            )
            try:
                if segment:
                    files.remember(export, frozen.audience())
                files.write(out, export, frozen, self.progress() if output else lambda share: None)
                out.flush()
            finally:
                frozen.release()
        sending.delivered(export)
        if output:
            done = {"count": f"{export.count:,}", "file": output}
            self.note(_("Users written to %(file)s: %(count)s.") % done)
        if export.suppressed:
            self.note(_("Suppressed users left out: %s.") % f"{export.suppressed:,}")


def _destination(path: Path | None) -> AbstractContextManager[BinaryIO]:
    if not path:
        return nullcontext(sys.stdout.buffer)
    if path.is_dir() or not path.parent.is_dir():
        raise Refusal(
            _("Cannot write %s. Name a file in a folder that exists.") % quoted(str(path))
        )
    # A pipe or a device must be written to, not replaced.
    return (
        path.open("wb") if path.exists() and not path.is_file() else files.replacing(path.resolve())
    )
