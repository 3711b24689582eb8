"""The query builder's page, its search-as-you-type pickers, and its Why tab."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any
from urllib.parse import urlencode

from django.db.models import Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import Forbidden, Refusal
from core.web import Form, Text, is_htmx, page
from tags.campaigns.why import Standing, explain
from tags.catalogue import privacy, search, targets
from tags.models import Event, Kind, Segment, Snapshot, Tag, Target
from tags.query import outline, spec, tree
from tags.query.functions import FUNCTIONS
from tags.query.functions.texts import TEXT_FUNCTIONS
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.spec import Menu, Offer
from tags.segments import audiences
from tags.segments.asked import require_readable
from tags.segments.builder import Builder
from tags.store.catalogue import BadQuery, parse
from tags.store.ids import stored_id
from tags.users.search import people
from tags.views.audience import audience_panel, check_values, segment_being_edited, subject_of
from tags.views.columns import TableColumns
from tags.views.links import builder_url
from tags.views.privacy import sees_private

SHOWN = 30  # A picker's lists are short, however many names there are.
SHOWN_AT_FIRST = 6
_WHOLE = ("tag", "value", "segment", "snapshot")  # Their conditions need no controls.


@requires(Right.COUNT)
def builder(request: HttpRequest) -> HttpResponse:
    form = request.POST if request.method == "POST" else request.GET
    text, segment = form.get("q", ""), segment_being_edited(form)
    edits = request.POST.getlist("edit")
    shown, lines = Builder(sees_private(request)), None
    columns = TableColumns.asked(form, segment).seen_by(request)
    context: dict[str, Any] = {"segment": segment, "unread": True, "broken": True}
    try:
        if edits:
            retyped = outline.outline_of(_parsed(text)) if "retyped" in form else None
            shown.edit(request.POST.dict(), edits, retyped)
            text = to_text(query) if (query := shown.root.query()) else ""
        else:
            shown.root = outline.outline_of(_parsed(text))
        require_readable(actor_of(request), shown.root.query() or tree.Everyone())
        context |= {"unread": False, "rewritten": bool(edits)}
        lines = shown.lines()
        # Always through the text, so that limits hold and errors have positions in it.
        query = _parsed(text)
        check_values(query, segment)
        if not lines.has_faults():
            context |= audience_panel(request, query, lines.queries(), columns.wanted)
            context["broken"] = False
            lines.fill(iter(context["counts"]))
    except BadQuery as error:
        context |= {"error": error, "excerpt": _excerpt(text, error.position)}
    except Forbidden as refusal:
        if not is_htmx(request):
            raise
        context["error"] = BadQuery(str(refusal), 0)  # To the page, a 403 is a lost answer.
    context |= {"text": text, "lines": lines, "outline": json.dumps(outline.to_json(shown.root))}
    context |= {"url": builder_url(text, segment, **columns.fields), "columns": columns}
    asked = {"q": text} | ({"segment": segment.edition} if segment else {})
    context["columns_url"] = reverse("builder-columns", query=asked | {"column": columns.keys})

    if not request.POST:
        partial = "result"
    elif context["unread"]:
        partial = "answer"  # The conditions stay as they were, until the text can be read.
    else:
        partial = "counts" if edits == ["typed::"] else "update"
    return page(request, "builder/builder.html", context | {"answering": is_htmx(request)}, partial)


def _parsed(text: str) -> tree.Query:
    return parse(text) if text.strip() else tree.Everyone()


def _excerpt(text: str, position: int) -> tuple[str, str, str] | None:
    """The text before, at and after a fault."""
    if not position:
        return None
    at = position - 1
    return text[max(at - 30, 0) : at], text[at : at + 1] or " ", text[at + 1 : at + 30]


class SearchFields(Form):
    search = Text()
    path = Text()
    attribute = Text()
    group = Text()
    tag = Text()
    value = Text()
    id = Text()
    field = Text()  # Of the line that takes the condition in, instead of the group.


@requires(Right.COUNT)
def pick(request: HttpRequest) -> HttpResponse:
    """Conditions to add to the group at `path` or, with `extend`, values for the row there."""
    asked, extend = SearchFields.read(request.GET), "extend" in request.GET
    term, name, group = asked["search"], asked["attribute"], asked["group"]
    trusted = sees_private(request)
    if group:
        sections = {group: list(map(_tag, _first(Tag.objects.filter(group=group), term, "-size")))}
    elif name:
        attribute = targets.named(Kind.ATTRIBUTE, name)
        privacy.require_readable(attribute, trusted)
        values = _first(search.choices(trusted).filter(attribute=attribute), term, "-size")
        sections = {attribute.name: list(map(_value, values))}
        if not term and not extend:
            size = search.recounted([attribute])[0].size
            sections[attribute.name].insert(
                0, Offer(_("Any value"), tree.IsSet(attribute.name), size)
            )
        elif values and not extend:
            sections[_("Any value that")] = [
                Offer(term, function(attribute.name, term), prefix=function.words)
                for function in TEXT_FUNCTIONS.values()
            ]
    else:
        sections = _everything(term, trusted, _WHOLE if asked["field"] else spec.LISTS)
    # Before anything is typed, a long first section must not hide that there are others.
    most = SHOWN if term or name or group or "more" in request.GET else SHOWN_AT_FIRST
    shown = [(title, found[:most], found[most:]) for title, found in sections.items() if found]
    context = asked | {"sections": shown, "extend": extend, "brief": most < SHOWN}
    return render(request, "builder/picker.html#options", context)


def _tag(tag: Target) -> Offer:
    return Offer(tag.name, tree.HasTag(tag.name), tag.size)


def _attribute(attribute: Target) -> Offer:
    """A type that lists its values opens them. Any other starts as a condition to adjust."""
    name, kind = attribute.name, attribute.type
    if kind.lists_values:
        return Offer(name, None)
    condition = tree.InRange(name, kind.scale.first_test) if kind.scale else tree.IsSet(name)
    return Offer(name, condition, note=str(kind.label))


def _value(choice: Any) -> Offer:
    return Offer(choice.name, tree.HasValue(choice.attribute.name, (choice.name,)), choice.size)


_MENUS = (
    Menu(gettext_noop("Tags"), "tag", _tag),
    Menu(gettext_noop("Attributes"), "attribute", _attribute),
    Menu(gettext_noop("Values"), "value", lambda c: _value(c)._replace(owner=c.attribute.name)),
)


def _everything(term: str, trusted: bool, lists: Sequence[str]) -> dict[str, list[Offer]]:
    groups = [name for name in targets.groups() if name_key(term) in name_key(name)][: SHOWN + 1]
    firsts = Tag.objects.filter(group__in=groups).values("group").annotate(first=Min("pk"))
    found: dict[str, Any] = {
        "tag": _first(Tag.objects.all(), term, "-size"),
        "attribute": _first(privacy.readable(trusted), term),
        "event": _first(Event.listed(), term),
        "value": _first(search.choices(trusted), term) if term else [],
        "segment": _first(Segment.current(), term),
        "snapshot": _first(Snapshot.objects.select_related("draw"), term, "-pk"),
        "group": Tag.objects.filter(pk__in=firsts.values("first")).order_by("group"),
    }
    menus = [*_MENUS, *(f.menu for f in FUNCTIONS.values() if issubclass(f, spec.Function))]
    sections = defaultdict(list)
    for listed in lists:
        for row, menu in product(found[listed], menus):
            if menu and menu.lists == listed and (offer := menu.offer(row)):
                sections[_(menu.heading)].append(offer)
    return sections


def _first(things: QuerySet[Any], term: str, *order: str) -> list[Any]:
    """One more than is shown, to know whether there are more."""
    found = list(search.matching(things, term, *order)[: SHOWN + 1])
    return found if things.model is Segment else search.recounted(found)


@requires(Right.COUNT)
def suggest(request: HttpRequest) -> HttpResponse:
    """A <datalist>'s options for the field that asks: `tag`, `attribute` or its `value`."""
    asked, trusted = SearchFields.read(request.GET), sees_private(request)
    if "value" in request.GET:
        attribute = name_key(asked["attribute"])
        found = _first(search.choices(trusted).filter(attribute__key=attribute), asked["value"])
    elif "attribute" in request.GET:
        found = _first(privacy.readable(trusted), asked["attribute"])
    else:
        found = _first(Tag.objects.all(), asked["tag"], "-size")
    return render(request, "builder/picker.html#suggestions", {"found": found})


@requires(Right.USERS)
def why(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    subject, wanted = subject_of(request, pk), SearchFields.read(request.GET)["id"]
    found = audiences.count_each([subject.query])
    context: dict[str, Any] = {"subject": subject, "tab": "why", "wanted": wanted}
    context |= {"count": found.counts[0], "total": found.total}
    if wanted:
        try:
            context["wanted"] = stored_id(wanted)
            context["reasons"] = explain(subject.query, context["wanted"])
        except Refusal as refusal:
            context["error"] = refusal
    if "reasons" in context and context["reasons"].standing is Standing.UNKNOWN:
        having = people(wanted)
        if len(having.listed) == 1:
            query = request.GET.dict() | {"id": having.listed[0].id}
            return redirect(f"{request.path}?{urlencode(query)}")
        if having.listed:
            context |= {"people": having, "reasons": None}
    return render(request, "campaigns/why.html", context)
