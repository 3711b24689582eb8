"""The preview page's controls, to and from `Options`."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any, NamedTuple

from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from tags.imports.kinds import KINDS
from tags.imports.options import Format, Header, Mode, Options, Repeats
from tags.imports.report import ColumnReport
from tags.imports.summaries import Summary

COLUMNS_SHOWN = 500  # Django takes 1,000 fields in a request.
ENCODINGS = {
    "utf-8": gettext_lazy("UTF-8"),
    "utf-16": gettext_lazy("UTF-16"),
    "gb18030": gettext_lazy("Simplified Chinese (GBK)"),
    "big5": gettext_lazy("Traditional Chinese (Big5)"),
    "cp932": gettext_lazy("Japanese (Shift JIS)"),
    "cp949": gettext_lazy("Korean (EUC-KR)"),
    "cp1252": gettext_lazy("Western (Windows)"),
    "cp1250": gettext_lazy("Central European (Windows-1250)"),
    "cp1251": gettext_lazy("Cyrillic (Windows-1251)"),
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
        repeats=among("repeats", Repeats.values, Repeats.REFUSE),
    )
    if options.format not in ("", Format.XLSX):
        options = replace(options, sheet="")
    same_columns = _layout(options) == _layout(before)
    if same_columns:
        options = replace(options, id_column=text("id_column"))
    if text("read_as") == "list":
        return replace(options, tag=text("tag"), mode=among("mode", Mode.values, Mode.ADD))
    pairs = (value.replace("\0", "").rpartition("=") for value in data.getlist("column"))
    kinds = {name: kind for name, _equals, kind in pairs if kind and name != options.id_column}
    return replace(options, columns=kinds if same_columns else {})


def fingerprint(options: Options) -> str:
    """The page carries this, so that only what it previewed can be imported from it."""
    return hashlib.sha256(json.dumps(asdict(options), sort_keys=True).encode()).hexdigest()


def controls(options: Options, summary: Summary, file_name: str) -> dict[str, Any]:
    """What the template needs to draw the form."""
    columns = [
        column | {"select": _kind_select(column, options)}
        for index, column in enumerate(summary["columns"])
        if index < COLUMNS_SHOWN or column["name"] == summary.get("error_column")
    ]
    meaning, layout = _meaning_selects(options, summary), _layout_selects(options, summary)
    placed = {"tag", *(select.name for select in meaning + layout)}
    return {
        "seen": fingerprint(options),
        "is_list": options.tag is not None,
        "tag": PurePath(file_name).stem if options.tag is None else options.tag,
        "mode": Select("mode", _("What to do"), options.mode, Mode.choices),
        "meaning": meaning,
        "layout": layout,
        "columns": columns,
        "more_columns": len(summary["columns"]) - len(columns),
        "error_placed": summary.get("error_option") in placed or summary.get("error_column"),
    }


def _layout(options: Options) -> tuple[str, ...]:
    """The options that decide which columns there are."""
    return options.format, options.encoding, options.sheet, options.header


def _meaning_selects(options: Options, summary: Summary) -> list[Select]:
    if summary["format"] == Format.INT64_JSON:
        return []
    names = {column["name"]: column["name"] for column in summary["columns"]}
    found = next((c["name"] for c in summary["columns"] if c["kind"] == ColumnReport.ID), "")
    selects = [_automatic("id_column", _("ID column"), options.id_column, names, found)]
    if options.tag is None:
        selects += [
            Select("repeats", _("If a user's rows differ"), options.repeats, Repeats.choices)
        ]
    return selects


def _layout_selects(options: Options, summary: Summary) -> list[Select]:
    selects = [
        _automatic("format", _("Format"), options.format, dict(Format.choices), summary["format"])
    ]
    if summary["format"] == Format.XLSX:
        sheets = {name: name for name in summary["sheets"]}
        selects += [_automatic("sheet", _("Sheet"), options.sheet, sheets, summary["sheet"])]
    else:
        found = summary["encoding"].removesuffix("-sig")
        selects += [_automatic("encoding", _("Encoding"), options.encoding, ENCODINGS, found)]
    if summary["format"] != Format.INT64_JSON:
        selects += [_automatic("header", _("First line"), options.header, dict(Header.choices), "")]
    return selects


def _kind_select(column: dict[str, Any], options: Options) -> Select | None:
    if options.tag is not None or column["kind"] == ColumnReport.ID:
        return None
    name = column["name"]
    kinds = {f"{name}={kind}": reader.label for kind, reader in KINDS.items()}
    chosen = f"{name}={options.columns[name]}" if name in options.columns else ""
    return _automatic(
        "column", name, chosen, kinds, f"{name}={column['kind']}" * bool(column["kind"])
    )


def _automatic(name: str, label: str, value: str, choices: dict[str, Any], found: str) -> Select:
    """A select that begins with leaving it to Bitsift, and says what that came to."""
    first = (
        _("%s – automatic") % choices.get(found, found) if found and not value else _("Automatic")
    )
    if value and value not in choices:
        choices = choices | {value: value}
    return Select(name, label, value, [("", first), *choices.items()])
