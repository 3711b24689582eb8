"""The preview page's controls, to and from `Options`."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any, NamedTuple

from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from tags.imports import bitmaps, existing, foreign, log_signs
from tags.imports.kinds import KINDS
from tags.imports.kinds.mask import MaskColumn, bit_names
from tags.imports.options import (
    ASK,
    Blank,
    DateOrder,
    DecimalMark,
    Format,
    Header,
    HiddenRows,
    Lookalikes,
    Mode,
    Options,
    Repeats,
    TagLists,
    Totals,
)
from tags.imports.report import ColumnReport
from tags.imports.summaries import Summary

COLUMNS_SHOWN = 500  # Django takes 1,000 fields in a request.
_CELLS_SHOWN = 30
ENCODINGS = {
    "utf-8": gettext_lazy("UTF-8"),
    "utf-16": gettext_lazy("UTF-16"),
    "gb18030": gettext_lazy("Simplified Chinese (GBK)"),
    "cp950": gettext_lazy("Traditional Chinese (Big5)"),
    "cp932": gettext_lazy("Japanese (Shift JIS)"),
    "euc_jp": gettext_lazy("Japanese (EUC-JP)"),
    "cp949": gettext_lazy("Korean (EUC-KR)"),
    "cp1252": gettext_lazy("Western (Windows)"),
    "cp1250": gettext_lazy("Central European (Windows-1250)"),
    "cp1251": gettext_lazy("Cyrillic (Windows-1251)"),
    "koi8-u": gettext_lazy("Cyrillic (KOI8)"),
    "cp1254": gettext_lazy("Turkish (Windows-1254)"),
    "cp1257": gettext_lazy("Baltic (Windows-1257)"),
    "mac-roman": gettext_lazy("Western (Mac)"),
}


class Select(NamedTuple):
    name: str
    label: str
    value: str
    choices: list[tuple[str, Any]]


def read(data: QueryDict, before: Options) -> Options:
    """The posted options, without those that the others have made meaningless."""

    def text(name: str) -> str:
        return data.get(name, "").replace("\0", "").strip()

    def among(name: str, values: list[str], default: str = "") -> str:
        return text(name) if text(name) in values else default

    options = Options(
        format=among("format", Format.values),
        encoding=among("encoding", list(ENCODINGS)),
        sheet=text("sheet"),
        header=among("header", Header.values),
        hidden_rows=among("hidden_rows", HiddenRows.values),
        lookalikes=among("lookalikes", Lookalikes.values),
        tags=ASK,
        lift_suppression="lift_suppression" in data,
        allow_erased="allow_erased" in data,
        repeats=among("repeats", Repeats.values, Repeats.REFUSE),
        date_order=among("date_order", DateOrder.values),
        decimal=among("decimal", DecimalMark.values),
        blank=among("blank", Blank.values, Blank.KEEP),
        skip_bad_rows="skip_bad_rows" in data,
        known_only="known_only" in data,
        retire_absent="retire_absent" in data,
    )
    if options.format not in ("", Format.XLSX):
        options = replace(options, sheet="")
    same_columns = _layout(options) == _layout(before)

    def column(name: str) -> str:
        return text(name) if same_columns else ""

    options = replace(options, id_column=column("id_column"))
    if text("read_as") == "list":
        return replace(options, tag=text("tag"), mode=among("mode", Mode.values, Mode.ADD))
    if text("read_as") == "log":
        if text("day") and not column("event_column"):
            return replace(options, event=text("event"), day=text("day"))
        options = replace(
            options,
            event=None if column("event_column") else text("event"),
            event_column=column("event_column"),
            date_column=column("date_column"),
        )
    if not same_columns:
        return options
    options = replace(
        options, totals=among("totals", Totals.values), tags=among("tags", TagLists.values, ASK)
    )
    taken = {options.id_column, options.event_column, options.date_column}
    pairs = (value.replace("\0", "").rpartition("=") for value in data.getlist("column"))
    kinds = {
        name: f"{kind}:{text(f'bits:{name}')}" if kind == MaskColumn.kind else kind
        for name, _equals, kind in pairs
        if kind and name not in taken
    }
    into = {key.removeprefix("into:"): text(key) for key in data if key.startswith("into:")}
    return replace(options, columns=kinds, into={c: n for c, n in into.items() if c not in taken})


def fingerprint(options: Options) -> str:
    """The page carries this, so that only what it previewed can be imported from it."""
    return f"{_digest(options)} {_digest(_untyped(options))}"


def was_shown(seen: str, options: Options) -> bool:
    """Whether the preview with this fingerprint shows what these options do.

    A name or day that was typed since then is on screen, and only changes where users are added.
    But the name of an existing tag may change who loses it, and that must be seen first.
    """
    whole, _space, untyped = seen.partition(" ")
    if whole == _digest(options):
        return True
    clearing = [
        tag for kind in options.columns.values() for tag in bit_names(kind.partition(":")[2])
    ]
    if options.tag is not None and options.mode != Mode.ADD:
        clearing.append(options.tag)
    return untyped == _digest(_untyped(options)) and not existing.targets(clearing)


def _untyped(options: Options) -> Options:
    """Without what is typed rather than picked."""
    return replace(
        options,
        tag=options.tag and "",
        event=options.event and "",
        day="",
        columns={name: kind.partition(":")[0] for name, kind in options.columns.items()},
    )


def _digest(options: Options) -> str:
    return hashlib.sha256(json.dumps(asdict(options), sort_keys=True).encode()).hexdigest()


def controls(options: Options, summary: Summary, file_name: str) -> dict[str, Any]:
    """What the template needs to draw the form."""
    columns = [
        column | _column_controls(column, options)
        for index, column in enumerate(summary["columns"])
        if index < COLUMNS_SHOWN or column["name"] == summary.get("error_column")
    ]
    meaning, layout = _meaning_selects(options, summary), _layout_selects(options, summary)
    log = _log_selects(options, summary)
    on_top = {"read_as", "tag", "event", "day", *(select.name for select in log)}
    placed = {*on_top, "skip_bad_rows", "retire_absent", *(s.name for s in meaning + layout)}
    stem = PurePath(file_name.removesuffix(".gz")).stem
    width = min(len(summary["columns"]), _CELLS_SHOWN)
    return {
        "seen": fingerprint(options),
        "options": options,
        "read_as": "log" if options.is_log else "table" if options.tag is None else "list",
        "tag": stem if options.tag is None else options.tag,
        "event": stem if options.event is None else options.event,
        "mode": Select("mode", _("What to do"), options.mode, Mode.choices),
        "log": log,
        "meaning": meaning,
        "layout": layout,
        "columns": columns,
        "more_columns": len(summary["columns"]) - len(columns),
        "first_names": [column["name"] for column in summary["columns"][:width]],
        "first_rows": [(row + [""] * width)[: width + 1] for row in summary["first_rows"]],
        "error_on_top": summary.get("error_option") in on_top,
        "error_placed": summary.get("error_option") in placed or summary.get("error_column"),
    }


def _layout(options: Options) -> tuple[str, ...]:
    """The options that decide which columns there are."""
    return options.format, options.encoding, options.sheet, options.header


def _column_select(name: str, label: str, value: str, part: str, summary: Summary) -> Select:
    names = {column["name"]: column["name"] for column in summary["columns"]}
    found = next((c["name"] for c in summary["columns"] if c["kind"] == part), "")
    return _automatic(name, label, value, names, found)


def _log_selects(options: Options, summary: Summary) -> list[Select]:
    if summary["format"] in bitmaps.FORMATS:
        return []
    # Ready for when the file is said to be a log.
    named = (c["name"] for c in summary["columns"] if log_signs.names_events(c["name"]))
    chosen = options.event_column if options.is_log else next(named, "")
    events = _column_select("event_column", _("Event column"), chosen, "-", summary)
    events.choices[0] = ("", _("None: one event"))
    when = ColumnReport.WHEN
    return [
        events,
        _column_select("date_column", _("Date column"), options.date_column, when, summary),
    ]


def _meaning_selects(options: Options, summary: Summary) -> list[Select]:
    if summary["format"] in bitmaps.FORMATS:
        return []
    ids = _column_select("id_column", _("ID column"), options.id_column, ColumnReport.ID, summary)
    alike = _asked("lookalikes", _("IDs that nearly match"), options, Lookalikes.choices, summary)
    spellings = [
        _automatic("date_order", _("Dates"), options.date_order, dict(DateOrder.choices), ""),
        _automatic("decimal", _("Decimal mark"), options.decimal, dict(DecimalMark.choices), ""),
    ]
    values = [
        Select("repeats", _("If a user's rows differ"), options.repeats, Repeats.choices),
        Select("blank", _("A blank cell"), options.blank, Blank.choices),
    ]
    if options.tag is not None or options.day:  # A control that is set stays in sight.
        usual = ("", Repeats.REFUSE, Blank.KEEP)
        return [
            ids,
            *alike,
            *(select for select in values + spellings if select.value not in usual),
        ]
    values += _totals_selects(options, summary)
    values += _asked("tags", _("A column of tags"), options, TagLists.choices, summary)
    return [ids, *alike, *values, *spellings]


def _totals_selects(options: Options, summary: Summary) -> list[Select]:
    """Adding again is offered only once adding has been refused, and is then left unchosen."""
    repeated = options.totals == Totals.ADD and summary.get("error_option") == "totals"
    hidden = Totals.ADD if repeated or options.totals == Totals.ADD_AGAIN else Totals.ADD_AGAIN
    choices = [choice for choice in Totals.choices if choice[0] != hidden]
    shown = replace(options, totals="") if repeated else options
    return _asked("totals", _("This file's totals"), shown, choices, summary)


def _layout_selects(options: Options, summary: Summary) -> list[Select]:
    selects = [
        _automatic("format", _("Format"), options.format, dict(Format.choices), summary["format"])
    ]
    if summary["format"] == Format.XLSX:
        sheets = {name: name for name in summary["sheets"]}
        selects += [_automatic("sheet", _("Sheet"), options.sheet, sheets, summary["sheet"])]
        selects += _asked("hidden_rows", _("Hidden rows"), options, HiddenRows.choices, summary)
    elif summary["format"] not in foreign.FORMATS:
        found = summary["encoding"].removesuffix("-sig")
        selects += [_automatic("encoding", _("Encoding"), options.encoding, ENCODINGS, found)]
    if summary["format"] not in (*bitmaps.FORMATS, Format.JSON):
        selects += [_automatic("header", _("First line"), options.header, dict(Header.choices), "")]
    return selects


def _column_controls(column: dict[str, Any], options: Options) -> dict[str, Any]:
    parts = {
        ColumnReport.ID: _("User ID"),
        ColumnReport.EVENT: _("Event"),
        ColumnReport.WHEN: _("When"),
    }
    if options.tag is not None or options.day or column["kind"] in parts:
        return {"part": parts.get(column["kind"])}
    name = column["name"]
    kind, _colon, bits = options.columns.get(name, "").partition(":")
    kinds = {f"{name}={kind}": reader.label for kind, reader in KINDS.items()}
    found = f"{name}={column['kind']}" if column["kind"] else ""
    return {
        "select": _automatic("column", name, kind and f"{name}={kind}", kinds, found),
        "bits": bits if kind == MaskColumn.kind else None,
        "into": options.into.get(name, ""),
    }


def _asked(
    name: str, label: str, options: Options, choices: list[tuple[str, Any]], summary: Summary
) -> list[Select]:
    """A select that appears, with no choice made, once the file has raised its question."""
    value = "" if getattr(options, name) == ASK else getattr(options, name)
    if value or summary.get("error_option") == name:
        return [Select(name, label, value, [("", _("Choose…")), *choices])]
    return []


def _automatic(name: str, label: str, value: str, choices: dict[str, Any], found: str) -> Select:
    """A select that begins with leaving it to Bitsift, and says what that came to."""
    first = (
        _("%s – automatic") % choices.get(found, found) if found and not value else _("Automatic")
    )
    if value and value not in choices:
        choices = choices | {value: value}
    return Select(name, label, value, [("", first), *choices.items()])
