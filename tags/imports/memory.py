"""Choices made for a set of columns, kept for the next file that has them.

Only what the columns mean is kept. What else removes, overwrites or leaves out is asked anew.
"""

import hashlib
import json
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports.options import Options, TagLists
from tags.imports.report import Report
from tags.imports.rows import Table
from tags.models import Recipe
from tags.query.names import name_key

_WAYS = ("id_column", "date_order", "decimal")
_OF_COLUMNS = ("columns", "into")
_OF_LOGS = ("event", "event_column", "date_column")


def recall(table: Table, options: Options, report: Report) -> Options:
    """If asked to, fill in what `options` leaves open, and say what was filled in."""
    if not table.headed:
        return options
    keys = sorted(name_key(name) for name in table.names if name)
    report.columns_key = hashlib.sha256(json.dumps(keys).encode()).hexdigest()
    recipe = Recipe.objects.filter(key=report.columns_key).first() if options.as_before else None
    if recipe is None:
        return options
    kept = dict(recipe.choices)
    spelled = {name_key(column.name): column.name for column in report.columns}
    for name in kept.keys() & _OF_COLUMNS:
        kept[name] = {
            spelled[key]: v for c, v in kept[name].items() if (key := name_key(c)) in spelled
        }
    taken = {name: kept[name] for name in _WAYS if name in kept and not getattr(options, name)}
    if options.tag is None and not options.day:
        if not options.is_log:
            taken |= {name: kept[name] for name in _OF_LOGS if name in kept}
        elif "date_column" in kept and not options.date_column:
            taken["date_column"] = kept["date_column"]
        if "tags" in kept and options.tags not in TagLists.values:
            taken["tags"] = kept["tags"]
        for name in _OF_COLUMNS:
            mine = {*map(name_key, getattr(options, name)), name_key(options.id_column)}
            if more := {c: v for c, v in kept.get(name, {}).items() if name_key(c) not in mine}:
                taken[name] = more
    report.recalled = _described(taken)
    merged = {name: taken[name] | getattr(options, name) for name in _OF_COLUMNS if name in taken}
    return replace(options, **taken | merged)


def keep(report: Report) -> None:
    """Call in the transaction of an import that has succeeded."""
    options = report.options
    if not report.columns_key:
        return
    names = [*_WAYS, *(() if options.day else (*_OF_COLUMNS, *_OF_LOGS))]
    if options.tags in TagLists.values and any(c.kind == "tags" for c in report.columns):
        names.append("tags")
    if choices := {name: getattr(options, name) for name in names if getattr(options, name)}:
        Recipe.objects.update_or_create(key=report.columns_key, defaults={"choices": choices})
    elif options.tag is None:
        Recipe.objects.filter(key=report.columns_key).delete()


def _described(choices: dict[str, Any]) -> list[str]:
    wording = {
        "id_column": _("IDs in %s"),
        "date_order": _("dates in the order %s"),
        "decimal": _("the decimal mark %s"),
        "event": _("a log of %s"),
        "event_column": _("events in %s"),
        "date_column": _("dates in %s"),
    }
    said = [wording[name] % quoted(value) for name, value in choices.items() if name in wording]
    for name, phrase in (
        ("columns", _("%(column)s as %(to)s")),
        ("into", _("%(column)s into %(to)s")),
    ):
        for column, value in choices.get(name, {}).items():
            said.append(phrase % {"column": quoted(column), "to": quoted(value)})
    if "tags" in choices:
        replacing = choices["tags"] == TagLists.REPLACE
        said.append(
            _("tags that a cell omits are taken away") if replacing else _("tags are only added")
        )
    return said
