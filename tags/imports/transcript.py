"""What an import did, as a command prints it."""

import shlex
from collections.abc import Iterator

from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.report import Report
from tags.models import Kind
from tags.store.changes import Effect, Outcome

_EFFECTS_SHOWN = 40


def notes(report: Report) -> Iterator[str]:
    if report.recalled:
        yield _("As for the last file with these columns: %s.") % "; ".join(report.recalled)
    for column in report.columns:
        details = {"name": quoted(column.name), "why": column.why, "offer": quoted(column.offer)}
        if column.kind == SkippedColumn.kind:
            yield _("The column %(name)s is left out: %(why)s.") % details
        if column.offer:
            details["pair"] = shlex.quote(f"{column.name}={column.offer}")
            yield _("%(name)s is new. If it means %(offer)s, use --into %(pair)s.") % details
    yield from report.notes
    yield from report.rejections
    for tag, count in report.unsuppressed.items():
        note = _("Users who leave %(tag)s, and so can be exported again: %(count)s.")
        yield note % {"tag": quoted(tag), "count": f"{count:,}"}


def lines(report: Report) -> Iterator[str]:
    outcome = report.outcome
    yield verdict(outcome)
    counts = {
        name: f"{getattr(report, name):,}"
        for name in ("rows", "applied", "repeats", "rejected", "users")
    } | {"new": f"{outcome.new_users:,}"}
    yield _("Rows: %(rows)s. Users: %(users)s. New users: %(new)s.") % counts
    yield (
        _("Applied: %(applied)s (repeating a user: %(repeats)s). Rejected: %(rejected)s.") % counts
    )
    if report.options.retire_absent:
        yield _("Users who retire: %s.") % f"{outcome.retired:,}"
    yield from safeguards(outcome)
    if report.days:
        yield _("Days: %s.") % report.days
    for effect in outcome.effects[:_EFFECTS_SHOWN]:
        yield f"{gain(effect)} -{effect.removed:,}"
    if (more := len(outcome.effects) - _EFFECTS_SHOWN) > 0:
        yield "  " + _("and %s more") % f"{more:,}"
    if skipped := [c.name for c in report.columns if c.kind == SkippedColumn.kind]:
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
    new = f" ({_('new')})" if effect.created else ""
    return f"  {Kind(effect.kind).label} {quoted(effect.name)}{new}: +{effect.added:,}"
