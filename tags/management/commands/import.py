import json
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.commands import BitsiftCommand
from config.errors import Refusal, quoted
from tags.imports import importing
from tags.imports.kinds import KINDS
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.options import Format, Header, Mode, Options, Repeats
from tags.imports.report import Report
from tags.models import Kind
from tags.query.names import name_key

_EFFECTS_SHOWN = 40


class Command(BitsiftCommand):
    help = "Import a table of users, or a list of users for one tag. All or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("file", type=Path, help="CSV, a plain list, XLSX or int64 JSON")
        add("--tag", help="read the file as a list of users for this tag")
        add("--mode", choices=Mode.values, default=Mode.ADD, help="what a list does to its tag")
        add("--id-column", default="", metavar="NAME", help="the column of user IDs")
        add(
            "--column",
            action="append",
            default=[],
            metavar="NAME=KIND",
            help=f"read a column as one of: {', '.join(KINDS)}",
        )
        add(
            "--repeats",
            choices=Repeats.values,
            default=Repeats.REFUSE,
            help="what to do when one user's rows differ",
        )
        add("--format", choices=Format.values, default="", help="default: told from the file")
        add("--encoding", default="", help="for example gb18030 or cp1252; default: detected")
        add("--sheet", default="", help="the workbook's sheet")
        add("--header", choices=Header.values, default="", help="whether the first line is one")
        add("--dry-run", action="store_true", help="report, and change nothing")
        add("--json", action="store_true", help="print the report as JSON")

    def handle(self, *, file: Path, dry_run: bool, **flags: Any) -> None:
        flags["columns"] = _kinds(flags["column"])
        options = Options(**{field.name: flags[field.name] for field in fields(Options)})
        name = (file.name or str(file)).encode(errors="replace").decode()
        if dry_run:
            report = Report()
            importing.preview(file, name, options, report, self.progress())
        else:
            report = importing.apply(file, name, options, Actor.at_shell(), self.progress())
        for column in report.columns:
            if column.kind == SkippedColumn.kind:
                details = {"name": quoted(column.name), "why": column.why}
                self.note(_("The column %(name)s is left out: %(why)s.") % details)
        for note in report.notes:
            self.note(note)
        self.stdout.write(_as_json(report) if flags["json"] else "\n".join(_summary(report)))


def _kinds(flags: list[str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for flag in flags:
        name, _equals, kind = flag.rpartition("=")
        if not name.strip():
            raise Refusal(_("Write --column NAME=KIND, as in city=choice, not %s.") % quoted(flag))
        if name_key(name) in map(name_key, kinds):
            raise Refusal(_("--column names %s twice. Keep one.") % quoted(name))
        kinds[name] = kind
    return kinds


def _as_json(report: Report) -> str:
    result = {
        "change": report.outcome.change,
        "rows": report.rows,
        "users": report.users,
        "new_users": report.outcome.new_users,
        "rejected": report.rejected,
        "columns": {column.name: column.kind for column in report.columns},
        "effects": [asdict(effect) for effect in report.outcome.effects],
        "notes": report.notes,
    }
    return json.dumps(result, ensure_ascii=False)


def _summary(report: Report) -> Iterator[str]:
    outcome = report.outcome
    if outcome.change is None:
        yield _("Dry run: nothing was changed.")
    else:
        yield _("Imported as change %s.") % outcome.change
    counts = {"rows": report.rows, "users": report.users, "new": outcome.new_users}
    yield _("Rows: %(rows)s. Users: %(users)s. New users: %(new)s.") % {
        name: f"{count:,}" for name, count in counts.items()
    }
    for effect in outcome.effects[:_EFFECTS_SHOWN]:
        new = f" ({_('new')})" if effect.created else ""
        label = Kind(effect.kind).label
        yield f"  {label} {quoted(effect.name)}{new}: +{effect.added:,} -{effect.removed:,}"
    if (more := len(outcome.effects) - _EFFECTS_SHOWN) > 0:
        yield "  " + _("and %s more") % f"{more:,}"
    if skipped := [c.name for c in report.columns if c.kind == SkippedColumn.kind]:
        yield _("Columns left out: %s.") % ", ".join(map(quoted, skipped))
