"""A report as pages and programs get it, in a form that a job can hand over."""

import json
from dataclasses import asdict
from typing import Any

from config.errors import Refusal
from tags.imports.problems import Problem
from tags.imports.report import Report

Summary = dict[str, Any]

EFFECTS_SHOWN = 200


def summarise(report: Report, refusal: Refusal | None = None) -> Summary:
    effects = report.outcome.effects
    # Losses lead, so that a long list never hides one.
    shown = sorted(effects, key=lambda effect: -effect.removed)[:EFFECTS_SHOWN]
    summary = {name: value for name, value in vars(report).items() if name != "outcome"} | {
        "columns": [asdict(column) for column in report.columns],
        "options": asdict(report.options),
        "for_programs": for_programs(report) | {"effects": [asdict(effect) for effect in shown]},
        "applied": report.applied,
        "repeats": report.repeats,
        "retired": report.outcome.retired,
        "kept_suppressed": report.outcome.kept_suppressed,
        "erased": report.outcome.erased,
        "change": report.outcome.change,
        "new_users": report.outcome.new_users,
        "effects": [asdict(effect) for effect in shown],
        "more_effects": len(effects) - len(shown),
        "replaced": sum(effect.replaced for effect in effects),
        "removed": sum(effect.removed for effect in effects),
    }
    if refusal:
        summary |= {"error": on_page(refusal), "error_with_flags": str(refusal)}
    if isinstance(refusal, Problem):
        summary |= {"error_option": refusal.option, "error_column": refusal.column}
    return summary


def for_programs(report: Report) -> Summary:
    """What --json prints and the API answers."""
    return {
        "change": report.outcome.change,
        "rows": report.rows,
        "applied": report.applied,
        "rejected": report.rejected,
        "repeats": report.repeats,
        "users": report.users,
        "new_users": report.outcome.new_users,
        "retired": report.outcome.retired,
        "kept_suppressed": report.outcome.kept_suppressed,
        "erased": report.outcome.erased,
        "lookalikes": report.lookalikes,
        "unsuppressed": report.unsuppressed,
        "columns": {column.name: column.kind for column in report.columns},
        "offers": {column.name: column.offer for column in report.columns if column.offer},
        "effects": [asdict(effect) for effect in report.outcome.effects],
        "notes": report.notes,
    }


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


def on_page(refusal: Refusal) -> str:
    return refusal.on_page if isinstance(refusal, Problem) else str(refusal)


def as_result(summary: Summary) -> dict[str, str]:
    """As text, because a cell may hold a NUL and PostgreSQL's JSON may not."""
    return {"summary": json.dumps(summary)}


def from_result(result: dict[str, str]) -> Summary:
    return json.loads(result["summary"])
