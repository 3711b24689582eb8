import os
import sys
from argparse import ArgumentParser
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.commands import BitsiftCommand
from config.errors import Refusal, quoted
from config.files import replacing
from tags.exports import columns, files, outcomes, retaking, sending, taking
from tags.exports.formats import FORMATS
from tags.exports.sending import Sending, Since
from tags.query import tree
from tags.query.tree import Query
from tags.store.unknown_values import parse_checked


class Command(BitsiftCommand):
    help = "Write the users who match a query, without the suppressed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        asked = parser.add_mutually_exclusive_group(required=True)
        asked.add_argument("query", nargs="?")
        asked.add_argument(
            "--again",
            type=int,
            metavar="NUMBER",
            help="the users of that export of entrants or leavers once more, moving nothing",
        )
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
        parser.add_argument(
            "--mark-sent",
            action="store_true",
            help='for segment("name"): count entrants and leavers from this export of everyone on',
        )
        parser.add_argument("--split", type=int, metavar="N", help="a ZIP of files of N rows")

    def handle(self, *, format: str | None, output: Path | None, **options: Any) -> None:
        by_ending = {f".{each.extension}": name for name, each in FORMATS.items()}
        chosen = FORMATS[format or by_ending.get(output.suffix.lower() if output else "", "csv")]
        if (chosen.name == "xlsx" or options["split"]) and not output and sys.stdout.isatty():
            raise Refusal(_("This kind of file cannot be shown here. Add --output FILE."))
        wanted = [columns.named(spec) for spec in options["column"]]
        query, how = _asked(options)
        title = how.again.title if how.again else str(how.segment or "")
        with outcomes.attempt() as export, ExitStack() as on_failure:
            with _destination(output) as out:
                frozen = taking.take(export, Actor.at_shell(), query, chosen, wanted, title, how)
                try:
                    progress = self.progress() if output else lambda share: None
                    files.write(out, export, frozen, progress)
                    out.flush()
                finally:
                    frozen.release()
                files.refuse_if_erased(export)
            if output and output.is_file() and export.marks:
                on_failure.callback(output.unlink)  # Whoever found it would send its users twice.
            sending.delivered(export)
            on_failure.pop_all()
        if output:
            done = {"count": f"{export.count:,}", "file": output}
            self.note(_("Users written to %(file)s: %(count)s.") % done)
        if export.suppressed:
            self.note(_("Suppressed users left out: %s.") % f"{export.suppressed:,}")
        if export.since and export.count and not how.again:
            self.note(_("For the same users once more: bitsift export --again %s") % export.pk)


def _asked(options: dict[str, Any]) -> tuple[Query, Sending]:
    since, mark_sent = Since(options["only"] or ""), options["mark_sent"]
    if options["again"] is None:
        query, segment = sending.segment_in(parse_checked(options["query"]))
        return query, Sending(segment, since, options["split"], mark_sent=mark_sent)
    if since or mark_sent:
        raise Refusal(_("--again moves nothing, so it takes neither --only nor --mark-sent."))
    again = retaking.same_users(retaking.find(options["again"]))
    if not again:
        raise Refusal(
            _("Only a delivered export of entrants or leavers can be repeated. Give its query.")
        )
    return tree.Everyone(), Sending(rows_per_file=options["split"], again=again)


def _destination(path: Path | None) -> AbstractContextManager[BinaryIO]:
    if not path:
        # Under PYTHONUNBUFFERED, `sys.stdout` drops the rest of a write that the system cut short.
        return os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    if path.is_dir() or not path.parent.is_dir():
        raise Refusal(
            _("Cannot write %s. Name a file in a folder that exists.") % quoted(str(path))
        )
    # A pipe or a device must be written to, not replaced.
    return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())
