"""What an import found and did, and the forms in which pages, programs and commands get that."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.attribute_types import TYPES
from tags.attribute_types.choice import MOST_VALUES
from tags.formats.source import Findings, Problem
from tags.imports.columns.base import SkippedColumn
from tags.imports.options import Options
from tags.models import Kind
from tags.store.effects import Effect, Outcome

Summary = dict[str, Any]  # A report as JSON, which a job can store.

_EFFECTS_STORED, _EFFECTS_PRINTED = 200, 40


@dataclass
class ColumnReport:
    name: str
    kind: str = ""  # A kind's name, or one of the parts below. Empty until it is known.
    holds: str = ""  # In a log: the kind of its property, whatever else it writes.
    why: str = ""
    way: str = ""  # How its numbers or dates are spelled, where that had to be settled.
    offer: str = ""  # An existing tag or attribute of nearly its name.
    advice: str = ""  # What to do if it no longer fits its tag or attribute.
    sample: list[str] = field(default_factory=list)

    ID, EVENT, WHEN, TIME, KEY = "id", "event", "when", "time", "key"


@dataclass(frozen=True)
class Layout:
    """What planning found: the table's columns, and how each is read."""

    options: Options  # With what was recalled.
    recalled: Sequence[str] = ()
    columns_key: str = ""  # Under which the options are saved for the next such file.
    columns: Sequence[ColumnReport] = ()
    first_rows: Sequence[list[str]] = ()  # Each begins with its line.
    decimal_marks: Sequence[str] = ()  # Those that some column settles.
    notes: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def index_of(self, kind: str) -> int | None:
        return next((at for at, column in enumerate(self.columns) if column.kind == kind), None)


@dataclass(frozen=True)
class Counts:
    """What drafting found in the rows."""

    rows: int = 0
    rejected: int = 0
    rejections: Sequence[str] = ()  # The first few.
    unmatched: int = 0  # With `--match`: the rows that are nobody's. They are not rejected.
    repeats: int | None = None  # Given only where a row may be several users'.
    users: int = 0  # With the erased.
    lookalikes: int = 0
    days: str = ""  # Those that a log covers.
    properties: dict[str, dict[str, str]] = field(default_factory=dict)  # What they hold, by event.
    notes: Sequence[str] = ()

    @property
    def applied(self) -> int:
        return self.rows - self.rejected - self.unmatched


@dataclass(frozen=True)
class Report:
    """Each step's findings. Those of a step that was not reached are empty."""

    layout: Layout
    file: Findings = field(default_factory=Findings)
    counts: Counts = field(default_factory=Counts)
    outcome: Outcome = field(default_factory=Outcome)
    unsuppressed: dict[str, int] = field(default_factory=dict)  # Users leaving such tags.

    @property
    def notes(self) -> list[str]:
        note = _(
            "With this file %(name)s has over %(limit)s different values, so it becomes text."
            " Its segments keep their meaning."
        )
        limit = f"{MOST_VALUES:,}"
        grown = [note % {"name": quoted(name), "limit": limit} for name in self.outcome.outgrown]
        found = [*self.file.notes, *self.layout.notes, *self.counts.notes, *grown]
        options, resembling = self.layout.options, self.outcome.rows.resembling
        if resembling and (options.key_name or not options.key_column):
            note = _(
                "Rows that are added beside a different one of the same user and time: %s. If they"
                " correct those, undo this import and the earlier one, and name a key column."
            )
            found.append(note % f"{resembling:,}")
        return list(dict.fromkeys(found))

    @property
    def occurrences(self) -> dict[str, int] | None:
        """What became of a log's rows."""
        rows = self.outcome.rows
        found = {"added": rows.added, "already_there": rows.same, "corrected": rows.corrected}
        return found if self.outcome.occurrences else None

    @property
    def figures(self) -> dict[str, int]:
        counts, outcome = self.counts, self.outcome
        repeats = counts.applied - counts.users if counts.repeats is None else counts.repeats
        return {
            "rows": counts.rows,
            "applied": counts.applied,
            "rejected": counts.rejected,
            "unmatched": counts.unmatched,
            "repeats": repeats,  # Rows whose user an earlier row named.
            "users": counts.users - outcome.erased,
            "new_users": outcome.new_users,
            "retired": outcome.retired,
            "kept_suppressed": outcome.kept_suppressed,
            "erased": outcome.erased,
            "lookalikes": counts.lookalikes,
        }


class Refused(Refusal):
    """A refusal with what had been found by then, which the preview shows beside it."""

    def __init__(self, refusal: Refusal, report: Report) -> None:
        super().__init__(str(refusal))
        self.refusal, self.report, self.status = refusal, report, refusal.status


@contextmanager
def refusals_carry(so_far: Callable[[], Report]) -> Iterator[None]:
    """Turns a refusal into `Refused`, unless an inner step, which knows more, has done so."""
    try:
        yield
    except Refused:
        raise
    except Refusal as refusal:
        raise Refused(refusal, so_far()) from refusal


def for_programs(report: Report) -> Summary:
    """What --json prints and the API answers."""
    columns = report.layout.columns
    return {
        "change": report.outcome.change,
        **report.figures,
        "unsuppressed": report.unsuppressed,
        "columns": {column.name: column.kind for column in columns},
        "offers": {column.name: column.offer for column in columns if column.offer},
        "effects": [asdict(effect) for effect in report.outcome.effects],
        "occurrences": report.occurrences,
        "properties": report.counts.properties,
        "notes": report.notes,
    }


def summarise(report: Report, refusal: Refusal | None = None) -> Summary:
    """What the import page shows."""
    effects = report.outcome.effects
    # Losses lead, so that a long list never hides one.
    shown = [*map(asdict, sorted(effects, key=lambda effect: -effect.removed)[:_EFFECTS_STORED])]
    kept = dict(islice(report.counts.properties.items(), _EFFECTS_STORED))
    summary = {
        **asdict(report.layout),
        **asdict(report.file),
        **asdict(report.counts),
        **report.figures,
        "matched_by": report.layout.options.match_attribute,
        "notes": report.notes,
        "unsuppressed": report.unsuppressed,
        "for_programs": for_programs(report) | {"effects": shown, "properties": kept},
        "occurrences": report.occurrences,
        "properties": kept,
        "change": report.outcome.change,
        "effects": [each | {"properties": _properties_of(each, kept)} for each in shown],
        "more_effects": len(effects) - len(shown),
        "replaced": sum(effect.replaced for effect in effects),
        "removed": sum(effect.removed for effect in effects),
    }
    if refusal:
        summary |= {"error": on_page(refusal), "error_with_flags": str(refusal)}
    if isinstance(refusal, Problem):
        summary |= {"error_option": refusal.option, "error_column": refusal.column}
    return summary


def _properties_of(effect: Summary, by_event: dict[str, dict[str, str]]) -> list[str]:
    return list(by_event.get(effect["name"], ())) if effect["kind"] == Kind.EVENT else []


def on_page(refusal: Refusal) -> str:
    """Its text, naming the page's controls in place of flags."""
    cause = refusal.refusal if isinstance(refusal, Refused) else refusal
    return cause.on_page if isinstance(cause, Problem) else str(cause)


def without_cells(summary: Summary, withheld: str) -> Summary:
    """Its counts, and nothing that was quoted from the file."""
    kept = without_samples(summary)
    kept |= {name: withheld for name in ("error", "error_with_flags") if name in summary}
    kept["for_programs"] = summary["for_programs"] | {"notes": []}
    return kept | {"notes": [], "rejections": []}


def without_samples(summary: Summary) -> Summary:
    """Without the cells that only a preview shows."""
    blank: Summary = {"sample": [], "why": "", "advice": ""}
    return summary | {"columns": [each | blank for each in summary["columns"]], "first_rows": []}


def as_result(summary: Summary) -> dict[str, str]:
    """As text, because a cell may hold a NUL and PostgreSQL's JSON may not."""
    return {"summary": json.dumps(summary)}


def from_result(result: dict[str, str]) -> Summary:
    return json.loads(result["summary"])


def remarks(report: Report) -> Iterator[str]:
    """What a command says beside its result."""
    if report.layout.recalled:
        yield _("As for the last file with these columns: %s.") % "; ".join(report.layout.recalled)
    for column in report.layout.columns:
        details = {"name": quoted(column.name), "why": column.why, "offer": quoted(column.offer)}
        if column.kind == SkippedColumn.kind:
            yield _("The column %(name)s is left out: %(why)s.") % details
        if column.offer:
            details["pair"] = shlex.quote(f"{column.name}={column.offer}")
            yield _("%(name)s is new. If it means %(offer)s, use --into %(pair)s.") % details
    yield from report.notes
    yield from report.counts.rejections
    for tag, count in report.unsuppressed.items():
        note = _("Users who leave %(tag)s, and so can be exported again: %(count)s.")
        yield note % {"tag": quoted(tag), "count": f"{count:,}"}


def lines(report: Report) -> Iterator[str]:
    """A command's result."""
    outcome = report.outcome
    yield verdict(outcome)
    counts = {name: f"{count:,}" for name, count in report.figures.items()}
    counts["new"] = counts["new_users"]
    yield _("Rows: %(rows)s. Users: %(users)s. New users: %(new)s.") % counts
    yield (
        _("Applied: %(applied)s (repeating a user: %(repeats)s). Rejected: %(rejected)s.") % counts
    )
    if name := report.layout.options.match_attribute:
        line = _("Rows that match a user’s %(name)s: %(applied)s. Unmatched: %(unmatched)s.")
        yield line % (counts | {"name": quoted(name)})
    if report.layout.options.retire_absent:
        yield _("Users who retire: %s.") % counts["retired"]
    yield from safeguards(outcome)
    if report.counts.days:
        yield _("Days: %s.") % report.counts.days
    if occurrences := report.occurrences:
        line = _(
            "Occurrences added: %(added)s. Already there: %(already_there)s."
            " Corrected: %(corrected)s."
        )
        yield line % {name: f"{count:,}" for name, count in occurrences.items()}
    for effect in outcome.effects[:_EFFECTS_PRINTED]:
        yield f"{gain(effect)} -{effect.removed:,}"
        if effect.kind == Kind.EVENT and (held := report.counts.properties.get(effect.name)):
            each = (f"{quoted(name)} ({TYPES[holds].label})" for name, holds in held.items())
            yield "    " + _("Properties: %s.") % ", ".join(each)
    if (more := len(outcome.effects) - _EFFECTS_PRINTED) > 0:
        yield "  " + _("and %s more") % f"{more:,}"
    if skipped := [c.name for c in report.layout.columns if c.kind == SkippedColumn.kind]:
        yield _("Columns left out: %s.") % ", ".join(map(quoted, skipped))


def safeguards(outcome: Outcome) -> Iterator[str]:
    if outcome.kept_suppressed:
        line = _("Users who stay suppressed, although the file says otherwise: %s.")
        yield line % f"{outcome.kept_suppressed:,}"
    if outcome.erased:
        yield _("Erased IDs, which are left out: %s.") % f"{outcome.erased:,}"


def verdict(outcome: Outcome) -> str:
    if outcome.change is None:
        return _("Dry run: nothing was changed.")
    return _("Imported as change %s.") % outcome.change


def gain(effect: Effect) -> str:
    new = " ({})".format(_("new")) if effect.created else ""
    return f"  {Kind(effect.kind).label} {quoted(effect.name)}{new}: +{effect.added:,}"
