"""The import pages: choosing a file, then one page that goes from preview to result."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.forms import BoundField
from django.http import FileResponse, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from accounts.access import actor_of, requires
from accounts.roles import Actor, Right
from core.errors import Refusal
from core.web import Form, Text, form_page, go_to
from jobs.models import Job
from tags import formats
from tags.imports import log_signs, planning, reports, saved_options, uploads
from tags.imports.columns import properties
from tags.imports.columns.base import SkippedColumn
from tags.imports.columns.guessing import kinds
from tags.imports.columns.tags import MaskColumn, bit_names
from tags.imports.options import (
    ASK,
    BY_ID,
    NO_KEY,
    OPTIONS,
    Absent,
    Mode,
    Option,
    Options,
    Totals,
    key_option,
    match_option,
    matched_attribute,
)
from tags.imports.reports import ColumnReport, Summary
from tags.models import Kind, Upload
from tags.query.printer import spelled
from tags.users import lookup
from tags.views.links import builder_url

_RECENT = 10
_CONDITIONS = {Kind.TAG: "%s", Kind.ATTRIBUTE: "%s IS SET", Kind.EVENT: "did(%s)"}
_FOUND = {  # What a column may be found to be, but not be chosen as.
    ColumnReport.TIME: gettext_lazy("Time of day"),
    properties.PROPERTY: gettext_lazy("Property"),
}
_COLUMNS_SHOWN = 500  # Django takes 1,000 fields in a request.
_CELLS_SHOWN = 30
_DECIDE_COLUMNS = ("format", "encoding", "sheet", "header")
_ENCODINGS = {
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


@requires(Right.EDIT)
def new_import(request: HttpRequest) -> HttpResponse:
    def act() -> str:
        if "file" not in request.FILES:
            raise Refusal(_("Choose a file first."))
        upload = uploads.receive(actor_of(request), request.FILES.getlist("file")[0])
        return reverse("upload", args=[upload.key])

    latest = Upload.objects.filter(is_sample=False).select_related("job").order_by("-pk")[:_RECENT]
    recent = [(upload, uploads.undoing_of(upload)) for upload in latest]
    context = {"recent": recent, "limit": settings.BITSIFT_MAX_UPLOAD_BYTES}
    return form_page(request, "imports/new.html", context, act)


@requires(Right.EDIT)
def upload_page(request: HttpRequest, key: str) -> HttpResponse:
    if (upload := uploads.find(key)).is_sample:
        actor_of(request).require(Right.ADMIN)
    if request.method == "POST":
        options, seen = posted(request.POST, Options(**upload.options))
        if "afresh" in request.POST:
            uploads.choose(upload, Options(tags=ASK))
        elif "start" in request.POST and _was_shown(seen, options):
            uploads.start(upload, options, actor_of(request))
        else:
            uploads.choose(upload, options)
            if "start" in request.POST and not upload.job:
                note = _(
                    "Nothing is imported yet: your last edit changes what the import does. Check"
                    " the preview, and press Import again."
                )
                messages.warning(request, note)
        return redirect("upload", key)
    template, context = _stage(upload, actor_of(request))
    section = reverse("sources") if upload.is_sample else ""
    return render(request, template, context | {"upload": upload, "section": section})


@requires(Right.EDIT)
@require_POST
def discard(request: HttpRequest, key: str) -> HttpResponse:
    uploads.discard(uploads.find(key))
    return go_to(request, reverse("import"))


@requires(Right.EDIT)
@require_POST
def cancel(request: HttpRequest, key: str) -> HttpResponse:
    uploads.cancel(uploads.find(key))
    return go_to(request, reverse("upload", args=[key]))


@requires(Right.EDIT)
def rejected_rows(request: HttpRequest, key: str) -> FileResponse:
    path = uploads.rejected_rows(uploads.find(key), actor_of(request))
    return FileResponse(path.open("rb"), as_attachment=True, filename="rejected.csv")


def _stage(upload: Upload, actor: Actor) -> tuple[str, dict[str, Any]]:
    if upload.job and upload.job.state == Job.State.DONE:
        summary = reports.from_result(upload.job.result)
        for effect in summary["effects"]:
            effect["url"] = builder_url(_CONDITIONS[effect["kind"]] % spelled(effect["name"]))
        return "imports/result.html", {"summary": summary, "undone": uploads.undoing_of(upload)}
    for job in (upload.job, upload.preview):
        if job and job.active:
            return "imports/working.html", {"job": job}
    summary = uploads.preview_of(upload)
    options = replace(Options(**summary["options"]), as_before=False)
    forbidden = bool(summary["unsuppressed"]) and not actor.can(Right.ADMIN)
    controls = _controls(options, summary, upload.file_name)
    as_table = controls["read_as"] == "table" and not options.retire_absent
    last_tag = saved_options.last_tag(summary["columns_key"])
    is_new_tag = options.tag is not None and any(each["created"] for each in summary["effects"])
    return "imports/preview.html", {
        "summary": summary,
        "forbidden": forbidden,
        "only_ids": as_table and len(summary["columns"]) == 1 and not summary["effects"],
        "may_be_list": as_table and _may_be_list(summary),
        "last_tag": last_tag if as_table or is_new_tag else "",
        "near_tag": options.tag and planning.near_tag(options.tag),
        **controls,
    }


def _may_be_list(summary: Summary) -> bool:
    """An unsubscribe list has names and dates beside its addresses, so it reads as a table."""
    return bool(summary["matched_by"]) and not saved_options.was_matched_table(
        summary["columns_key"]
    )


class OptionsForm(Form):
    """A field for each option that has a label. The columns' controls are the template's own."""

    use_required_attribute = False

    read_as = Text()  # A table, a list or a log.
    seen = Text()  # A fingerprint, so that only what the page previewed can be imported from it.

    def __init__(self, *args: Any, **more: Any) -> None:
        super().__init__(*args, **more)
        self.fields |= {name: _field(name, each) for name, each in OPTIONS.items() if each.label}


def _field(name: str, option: Option) -> forms.Field:
    if option.default is False:
        return forms.BooleanField(label=option.label, required=False)
    if choices := _choices(name):
        return forms.ChoiceField(label=option.label, choices=choices, initial=option.default)
    return Text(label=option.label)


def _choices(name: str) -> dict[str, Any]:
    """A command takes any encoding, and the page offers the usual ones."""
    if choices := OPTIONS[name].choices:
        return dict(choices.choices)
    return _ENCODINGS if name == "encoding" else {}


def posted(data: QueryDict, before: Options) -> tuple[Options, str]:
    """The posted options, without those that the others have made meaningless, and `seen`."""
    values = OptionsForm.read(data)
    read_as, seen = values.pop("read_as"), values.pop("seen")
    if values["format"] and "sheet" not in formats.readable()[values["format"]].options:
        values["sheet"] = ""
    same_columns = all(values[name] == getattr(before, name) for name in _DECIDE_COLUMNS)
    if not same_columns:
        values |= {"id_column": "", "event_column": "", "date_column": "", "key_column": ""}
    elif matched_attribute(values["match"]) != before.match_attribute and before.match_attribute:
        values["id_column"] = ""  # It was chosen for the other way of finding users.
    # Each of these counts only for a list, a log or a table.
    tag, mode, totals, tags = map(values.pop, ("tag", "mode", "totals", "tags"))
    event, day, events, dates = map(values.pop, ("event", "day", "event_column", "date_column"))
    keys = values.pop("key_column")
    options = Options(**values, tags=ASK)
    if read_as == "list" or "give_tag" in data or (read_as == "log" and day and not events):
        options = replace(options, absent=Absent.KEEP)
    if offered := Text().clean(data.get("give_tag")):
        return replace(options, tag=offered), seen
    if read_as == "list":
        return replace(options, tag=tag, mode=mode), seen
    if read_as == "log":
        if day and not events:
            return replace(options, event=event, day=day), seen
        event = None if events else event
        options = replace(options, event=event, event_column=events, date_column=dates)
        options = replace(options, key_column=keys)
    if same_columns:
        options = _with_columns(replace(options, totals=totals, tags=tags or ASK), data)
    return options, seen


def _with_columns(options: Options, data: QueryDict) -> Options:
    def text(name: str) -> str:
        return Text().clean(data.get(name))

    taken = {options.id_column, options.event_column, options.date_column, options.key_name}
    pairs = (value.replace("\0", "").rpartition("=") for value in data.getlist("column"))
    columns = {
        name: f"{kind}:{text(f'bits:{name}')}" if kind == MaskColumn.kind else kind
        for name, _equals, kind in pairs
        if kind and name not in taken and (options.is_log or kind not in properties.LABELS)
    }
    into = {key.removeprefix("into:"): text(key) for key in data if key.startswith("into:")}
    return replace(options, columns=columns, into={c: n for c, n in into.items() if c not in taken})


def _was_shown(seen: str, options: Options) -> bool:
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
    return untyped == _digest(_untyped(options)) and not planning.existing_targets(clearing)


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


def _controls(options: Options, summary: Summary, file_name: str) -> dict[str, Any]:
    """What the template needs to draw the form."""
    columns = [
        column | _column_controls(column, options)
        for index, column in enumerate(summary["columns"])
        if index < _COLUMNS_SHOWN or column["name"] == summary.get("error_column")
    ]
    selects = _Selects(options, summary)
    log, meaning, layout = selects.of_log(), selects.of_meaning(), selects.of_layout()
    on_top = {"read_as", "tag", "event", "day", *(select.name for select in log)}
    placed = {*on_top, "skip_bad_rows", "retire_absent", *(s.name for s in meaning + layout)}
    stem = PurePath(file_name.removesuffix(".zip").removesuffix(".gz")).stem
    width = min(len(summary["columns"]), _CELLS_SHOWN)
    return {
        "form": selects.form,
        "seen": f"{_digest(options)} {_digest(_untyped(options))}",
        "options": options,
        "read_as": "log" if options.is_log else "table" if options.tag is None else "list",
        "tag": stem if options.tag is None else options.tag,
        "event": stem if options.event is None else options.event,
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


class _Selects:
    """Which selects a preview has, and what each offers for this file."""

    def __init__(self, options: Options, summary: Summary) -> None:
        self._options, self._summary = options, summary
        self._format = formats.readable().get(summary["format"], formats.default())
        self._names = {column["name"]: column["name"] for column in summary["columns"]}
        self._values = asdict(options) | {"tags": "" if options.tags == ASK else options.tags}
        self.form = OptionsForm(initial=self._values)

    def of_log(self) -> list[BoundField]:
        if self._format.is_bitmap:
            return []
        if not self._options.is_log:  # Ready for when the file is said to be a log.
            self._values["event_column"] = next(filter(log_signs.names_events, self._names), "")
        _first, *names = _automatic(self._values["event_column"], self._names, "")
        events = self._select("event_column", [("", _("None: one event")), *names])
        return [events, self._column("date_column", ColumnReport.WHEN), self._keys()]

    def _keys(self) -> BoundField:
        """No column is ever suggested, since a wrong one would merge different rows."""
        asked = self._summary.get("error_option") == "key_column"
        names = {key_option(name): name for name in self._names}
        _first, *rest = _automatic(self._values["key_column"], {NO_KEY: _("No key")} | names, "")
        return self._select("key_column", [("", _("Choose…") if asked else _("Not chosen")), *rest])

    def of_meaning(self) -> list[BoundField]:
        if self._format.is_bitmap:
            return []
        if self._options.match_attribute:
            self.form.fields["id_column"].label = _("Column to match")
        if self._options.key_name:
            self.form.fields["repeats"].label = _("If a key's rows differ")
        ids = [
            *self._match(),
            self._column("id_column", ColumnReport.ID),
            *self._asked("lookalikes"),
        ]
        values = [self._select(name, _choices(name).items()) for name in ("repeats", "blank")]
        if not self._options.is_list:
            values.append(self._select("absent", _choices("absent").items()))
        spellings = [self._automatic("date_order"), self._automatic("decimal")]
        if self._options.is_list:  # A control that is set stays in sight.
            return ids + [s for s in values + spellings if s.value() != OPTIONS[s.name].default]
        return [*ids, *values, *self._totals(), *self._asked("tags"), *spellings]

    def of_layout(self) -> list[BoundField]:
        summary, applying = self._summary, self._format.options
        selects = [self._automatic("format", summary["format"])]
        if "sheet" in applying:
            sheets = {name: name for name in summary["sheets"]}
            selects.append(self._automatic("sheet", summary["sheet"], sheets))
        if "hidden_rows" in applying:
            selects += self._asked("hidden_rows")
        if "encoding" in applying:
            selects.append(self._automatic("encoding", summary["encoding"].removesuffix("-sig")))
        if "header" in applying:
            selects.append(self._automatic("header"))
        return selects

    def _match(self) -> list[BoundField]:
        """Once the file has raised the question, the ID too must be chosen."""
        value, asked = self._options.match, self._summary.get("error_option") == "match"
        choices = {match_option(each.name): each.name for each in lookup.text_attributes()}
        if not (choices or value or asked):
            return []
        unchosen = [("", _("Choose…"))] if asked and not value else []
        by_id = BY_ID if asked or value == BY_ID else ""
        unlisted = [(value, value)] if value and value not in (*choices, BY_ID) else []
        listed = [*unchosen, (by_id, _("User ID")), *choices.items(), *unlisted]
        return [self._select("match", listed)]

    def _totals(self) -> list[BoundField]:
        """Adding again is offered only once adding has been refused, and is then left unchosen."""
        chosen = self._options.totals
        if repeated := chosen == Totals.ADD and self._summary.get("error_option") == "totals":
            self._values["totals"] = ""
        again = repeated or chosen == Totals.ADD_AGAIN
        return self._asked("totals", hidden=Totals.ADD if again else Totals.ADD_AGAIN)

    def _asked(self, name: str, hidden: str = "") -> list[BoundField]:
        """A select that appears, with no choice made, once the file has raised its question."""
        if not (self._values[name] or self._summary.get("error_option") == name):
            return []
        choices = (choice for choice in _choices(name).items() if choice[0] != hidden)
        return [self._select(name, [("", _("Choose…")), *choices])]

    def _column(self, name: str, part: str) -> BoundField:
        found = next((c["name"] for c in self._summary["columns"] if c["kind"] == part), "")
        return self._automatic(name, found, self._names)

    def _automatic(
        self, name: str, found: str = "", among: Mapping[str, str] | None = None
    ) -> BoundField:
        return self._select(name, _automatic(self._values[name], among or _choices(name), found))

    def _select(self, name: str, choices: Iterable[tuple[str, Any]]) -> BoundField:
        faulty = self._summary.get("error_option") == name
        attrs = {"aria-invalid": "true", "aria-describedby": "problem"} if faulty else {}
        self.form.fields[name].widget = forms.Select(attrs, list(choices))
        return self.form[name]


def _column_controls(column: dict[str, Any], options: Options) -> dict[str, Any]:
    fixed = (ColumnReport.ID, ColumnReport.EVENT, ColumnReport.WHEN, ColumnReport.KEY)
    if options.is_list or column["kind"] in fixed:
        return {}
    name = column["name"]
    kind, _colon, bits = options.columns.get(name, "").partition(":")
    chosen, found = (each and f"{name}={each}" for each in (kind, column["kind"]))
    labels = {f"{name}={kind}": label for kind, label in kinds(of_log=options.is_log).items()}
    found = str(_FOUND.get(column["kind"], found))
    also = column.get("holds") not in (None, "", SkippedColumn.kind, column["kind"])
    return {
        "chosen": chosen,
        "choices": _automatic(chosen, labels, found),
        "also_property": also,
        "bits": bits if kind == MaskColumn.kind else None,
        "into": options.into.get(name, ""),
    }


def _automatic(value: str, choices: Mapping[str, Any], found: str) -> list[tuple[str, Any]]:
    """The choices, after a first one that leaves it to Bitsift and says what that `found`."""
    first = (
        _("%s – automatic") % choices.get(found, found) if found and not value else _("Automatic")
    )
    unlisted = [(value, value)] if value and value not in choices else []
    return [("", first), *choices.items(), *unlisted]


urlpatterns = [
    path("import/", new_import, name="import"),
    path("import/<slug:key>/", upload_page, name="upload"),
    path("import/<slug:key>/discard/", discard, name="discard-upload"),
    path("import/<slug:key>/cancel/", cancel, name="cancel-import"),
    path("import/<slug:key>/rejected/", rejected_rows, name="rejected-rows"),
]
