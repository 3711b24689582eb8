import os
import sys
from argparse import ArgumentParser
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import Refusal, quoted
from core.files import replacing
from tags import formats
from tags.catalogue import channels
from tags.exports import columns, create, files, incremental, outcomes, writers
from tags.exports.incremental import ExportOptions, Since
from tags.query import tree
from tags.query.tree import Query
from tags.segments.asked import parse_checked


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
        parser.add_argument(
            "--format", choices=formats.writable(), help="default: by FILE's ending, or csv"
        )
        parser.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="NAME",
            help="a tag, an attribute, a measure such as 'sum(purchase.amount, last 90 days)',"
            " sha256(ATTRIBUTE), GROUP=mask or GROUP=mask:a,b,c; may be repeated",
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
        parser.add_argument(
            "--channel", default="", metavar="NAME", help="opt-outs of other channels do not count"
        )
        parser.add_argument("--split", type=int, metavar="N", help="a ZIP of files of N rows")

    def handle(self, *, format: str | None, output: Path | None, **flags: Any) -> None:
        chosen = formats.writable()[format] if format else formats.for_name(str(output))
        if (not chosen.is_text or flags["split"]) and not output and sys.stdout.isatty():
            raise Refusal(_("This kind of file cannot be shown here. Add --output FILE."))
        wanted = [columns.named(spec) for spec in flags["column"]]
        query, options = _asked(flags)
        options = replace(options, channel=flags["channel"] and channels.key_of(flags["channel"]))
        with outcomes.attempt() as export, ExitStack() as on_failure:
            with _destination(output) as out:
                audience = create.take(export, Actor.at_shell(), query, chosen, wanted, options)
                with closing(audience):
                    progress = self.progress() if output else lambda share: None
                    writers.write(out, export, audience, progress, for_excel=False)
                    out.flush()
                    blanks = audience.blanks()
                files.refuse_if_erased(export)
            if output and output.is_file() and export.marks:
                on_failure.callback(output.unlink)  # Whoever found it would send its users twice.
            incremental.delivered(export)
            on_failure.pop_all()
        if output:
            done = {"count": f"{export.count:,}", "file": output}
            self.note(_("Users written to %(file)s: %(count)s.") % done)
        if export.suppressed:
            self.note(_("Suppressed users left out: %s.") % f"{export.suppressed:,}")
        for name in filter(blanks.__getitem__, blanks):
            said = {"column": quoted(name), "count": f"{blanks[name]:,}"}
            self.note(_("Users with no value in %(column)s: %(count)s.") % said)
        if export.since and export.count and not options.again:
            self.note(_("For the same users once more: bitsift export --again %s") % export.pk)


def _asked(flags: dict[str, Any]) -> tuple[Query, ExportOptions]:
    since, mark_sent = Since(flags["only"] or ""), flags["mark_sent"]
    if flags["again"] is None:
        query, segment = incremental.segment_in(parse_checked(Actor.at_shell(), flags["query"]))
        return query, ExportOptions(segment, since, flags["split"], mark_sent=mark_sent)
    if since or mark_sent:
        raise Refusal(_("--again moves nothing, so it takes neither --only nor --mark-sent."))
    again = incremental.same_users(incremental.find(flags["again"]))
    if not again:
        cause = _("Only a delivered export of entrants or leavers can be repeated. Give its query.")
        raise Refusal(cause)
    return tree.Everyone(), ExportOptions(rows_per_file=flags["split"], again=again)


def _destination(path: Path | None) -> AbstractContextManager[BinaryIO]:
    if not path:
        # Under PYTHONUNBUFFERED, `sys.stdout` drops the rest of a write that the system cut short.
        return os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    if path.is_dir() or not path.parent.is_dir():
        cause = _("Cannot write %s. Name a file in a folder that exists.")
        raise Refusal(cause % quoted(str(path)))
    # A pipe or a device must be written to, not replaced.
    return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())
