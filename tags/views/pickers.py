"""Search-as-you-type lists. Each is short, however many names there are."""

from typing import Any, NamedTuple

from django.db.models import Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from config.accounts.access import requires
from config.accounts.roles import Right
from config.web import typed
from tags import search, targets
from tags.models import Attribute, Event, Holds, Kind, Segment, Snapshot, Tag, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text

SHOWN = 30
SHOWN_AT_FIRST = 6
_FIRST_TESTS: dict[str, tree.Test] = {
    Holds.NUMBER: tree.Test(tree.Comparison.AT_LEAST, ("0",)),
    Holds.DATE: tree.Test(tree.Comparison.BETWEEN, ("today-29", "today")),
}


class Option(NamedTuple):
    label: str
    edit: str = ""  # What choosing it asks of the builder. Without one, it opens an attribute.
    size: int | None = None
    owner: str = ""
    note: str = ""


@requires(Right.COUNT)
def pick(request: HttpRequest) -> HttpResponse:
    """Conditions to add to the group at `path` or, with `extend`, values for the row there."""
    term, path, name = (typed(request, field) for field in ("search", "path", "attribute"))
    extend = "extend" in request.GET
    if group := typed(request, "group"):
        tags = _first(Tag.objects.filter(group=group), term, "-size")
        sections = {group: [Option(t.name, f"add-value:{path}:{t.name}", t.size) for t in tags]}
    elif name:
        attribute = targets.named(Kind.ATTRIBUTE, name)
        sections = {attribute.name: _values_of(attribute, term, path, extend)}
    else:
        sections = _everything(term, path)
    # Before anything is typed, a long first section must not hide that there are others.
    most = SHOWN if term or name or group or "more" in request.GET else SHOWN_AT_FIRST
    shown = [(title, found[:most], found[most:]) for title, found in sections.items() if found]
    context = {"sections": shown, "search": term, "path": path, "attribute": name, "extend": extend}
    return render(request, "tags/picker.html#options", context | {"brief": most < SHOWN})


def _everything(term: str, path: str) -> dict[str, list[Option]]:
    tags = _first(Tag.objects.all(), term, "-size")
    values = _first(search.choices(), term) if term else []
    segments = _first(Segment.objects.all(), term)
    return {
        _("Tags"): [Option(t.name, _adding(path, tree.HasTag(t.name)), t.size) for t in tags],
        _("Attributes"): [_attribute(a, path) for a in _first(Attribute.objects.all(), term)],
        _("Events"): [
            Option(e.name, _adding(path, tree.Did(e.name, tree.LastDays(30))))
            for e in _first(Event.objects.all(), term)
        ],
        _("Values"): [_value(c, path)._replace(owner=c.attribute.name) for c in values],
        _("Segments"): [Option(s.name, _adding(path, tree.InSegment(s.name))) for s in segments],
        _("Snapshots"): _snapshots(term, path),
        _("Exact combination in a tag group"): _groups(term, path),
    }


def _attribute(attribute: Target, path: str) -> Option:
    """A number or date starts as a condition to adjust. A choice opens its values."""
    if attribute.holds == Holds.CHOICE:
        return Option(attribute.name)
    test = _FIRST_TESTS[attribute.holds]
    edit = _adding(path, tree.InRange(attribute.name, test))
    return Option(attribute.name, edit, note=attribute.get_holds_display())


def _snapshots(term: str, path: str) -> list[Option]:
    options = []
    for snapshot in _first(Snapshot.objects.select_related("draw"), term, "-pk"):
        name, draw = snapshot.name, snapshot.draw
        options.append(Option(name, _adding(path, tree.InSnapshot(name)), draw.count))
        if draw.holdout:
            edit = _adding(path, tree.InHoldout(name))
            options.append(Option(name, edit, draw.holdout, owner=_("Holdout")))
    return options


def _groups(term: str, path: str) -> list[Option]:
    names = [name for name in targets.groups() if name_key(term) in name_key(name)][: SHOWN + 1]
    firsts = Tag.objects.filter(group__in=names).values("group").annotate(first=Min("pk"))
    return [
        Option(tag.group, _adding(path, tree.Only((tree.HasTag(tag.name),))))
        for tag in Tag.objects.filter(pk__in=firsts.values("first")).order_by("group")
    ]


def _values_of(attribute: Target, term: str, path: str, extend: bool) -> list[Option]:
    values = _first(search.choices().filter(attribute=attribute), term, "-size")
    if extend:
        return [Option(c.name, f"add-value:{path}:{c.name}", c.size) for c in values]
    search.recounted([attribute])
    anything = Option(_("Any value"), _adding(path, tree.IsSet(attribute.name)), attribute.size)
    return ([] if term else [anything]) + [_value(choice, path) for choice in values]


def _value(choice: Any, path: str) -> Option:
    condition = tree.HasValue(choice.attribute.name, (choice.name,))
    return Option(choice.name, _adding(path, condition), choice.size)


def _adding(path: str, condition: tree.Condition) -> str:
    return f"add:{path}:{to_text(condition)}"


def _first(things: QuerySet[Any], term: str, *order: str) -> list[Any]:
    """One more than is shown, to know whether there are more."""
    found = list(search.matching(things, term, *order)[: SHOWN + 1])
    return found if things.model is Segment else search.recounted(found)


@requires(Right.COUNT)
def suggest(request: HttpRequest) -> HttpResponse:
    """A <datalist>'s options for the field that asks: `tag`, `attribute` or its `value`."""
    if "value" in request.GET:
        attribute = name_key(typed(request, "attribute"))
        found = _first(search.choices().filter(attribute__key=attribute), typed(request, "value"))
    elif "attribute" in request.GET:
        found = _first(Attribute.objects.all(), typed(request, "attribute"))
    else:
        found = _first(Tag.objects.all(), typed(request, "tag"), "-size")
    return render(request, "tags/picker.html#suggestions", {"found": found})
