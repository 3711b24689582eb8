"""Events' properties and their values, for the builder's filters and for its text."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import requires
from accounts.roles import Right
from core.errors import Refusal
from core.web import Form, Text
from tags.attribute_types import NUMBER, TYPES
from tags.catalogue import search
from tags.models import Event, Property
from tags.query import completion, printer, tree
from tags.query.functions import filters
from tags.query.functions.sequences import MOST_STEPS
from tags.query.functions.texts import TEXT_FUNCTIONS
from tags.query.names import name_key
from tags.query.ranges import Numbers
from tags.views.privacy import sees_private

SHOWN = 30
COMPLETIONS = 12


class PickerFields(Form):
    search = Text()
    path = Text()
    field = Text()  # Of the list of values that it adds to. Without one, it adds a filter.
    property = Text()
    place = Text(parse=lambda text: int(text) if text in map(str, range(MOST_STEPS)) else 0)


class Option(NamedTuple):
    """It makes an `edit`, or else opens more options at `url`."""

    label: str
    edit: str = ""
    url: str = ""
    prefix: str = ""
    note: str = ""


@requires(Right.COUNT)
def pick(request: HttpRequest) -> HttpResponse:
    """The properties of a line's events or, with `property`, the values of that at `place`."""
    asked, names = PickerFields.read(request.GET), request.GET.getlist("event")[:MOST_STEPS]
    events = [tree.Event(name.replace("\0", "")) for name in names]
    start = reverse("pick-filter", query={"path": asked["path"], "event": names})
    sections: dict[str, list[Option]] = {}
    for place, event in enumerate(events):
        known = _readable(request, event.name)
        adding = f"add-clause:{asked['path']}:{filters.field_of(place)}.clauses:"
        if not asked["property"]:
            found = search.matching(known, asked["search"])
            opening = f"{start}&place={place}"
            title = filters.label_of(events, place) or _("Properties")
            sections[title] = [_property(each, adding, opening) for each in found]
        elif place == asked["place"]:
            for chosen in known.filter(key=name_key(asked["property"])):
                sections = _values(chosen, asked, adding)
    shown = [(title, found[:SHOWN], found[SHOWN:]) for title, found in sections.items() if found]
    back = start if asked["property"] and not asked["field"] else ""
    return render(request, "builder/picker.html#parts", asked | {"sections": shown, "back": back})


def _readable(request: HttpRequest, event: str) -> Any:
    known = Property.objects.filter(event__key=name_key(event), deleted=False)
    return known if sees_private(request) else known.exclude(personal=True, public=False)


def _property(each: Property, adding: str, opening: str) -> Option:
    """A text opens its values. A number starts as a comparison to adjust."""
    note = str(TYPES[each.holds].label)
    if each.holds != NUMBER.name:
        return Option(each.name, url=f"{opening}&{urlencode({'property': each.name})}")
    clause = tree.InRange(each.name, Numbers.first_test)
    return Option(each.name, adding + printer.to_text(clause), note=note)


def _values(chosen: Property, asked: dict[str, Any], adding: str) -> dict[str, list[Option]]:
    name, term = chosen.name, asked["search"]

    def value(text: str, note: str = "") -> Option:
        if asked["field"]:
            return Option(text, f"add-part:{asked['path']}:{asked['field']}:{text}", note=note)
        return Option(text, adding + printer.to_text(tree.HasValue(name, (text,))), note=note)

    if chosen.holds == NUMBER.name:
        with suppress(Refusal):
            return {name: [value(NUMBER.clean(term))]}
        return {}
    texts = _texts(chosen, term, SHOWN + 1)
    sections = {name: list(map(value, texts))}
    if name_key(term) and name_key(term) not in map(name_key, texts):
        sections[_("As typed")] = [value(term, _("not seen lately"))]
    if asked["field"]:
        return sections
    if not name_key(term):
        sections[name].insert(0, Option(_("Any value"), adding + printer.to_text(tree.IsSet(name))))
        return sections
    parts = [
        Option(term, adding + function(name, term).text(), prefix=_(function.words))
        for function in TEXT_FUNCTIONS.values()
    ]
    return sections | {_("Any value that"): parts}


def _texts(chosen: Property, term: str, most: int) -> list[str]:
    from tags.store import property_texts  # Late, since it loads pyarrow.

    return property_texts.matching(chosen.event_id, chosen.key, term, most)


@requires(Right.COUNT)
def complete(request: HttpRequest) -> HttpResponse:
    """What could go at the end of `before`, the text up to the caret."""
    before = request.GET.get("before", "").replace("\0", "")
    names: list[str] = []
    if wanted := completion.wanted(before):
        term, known = wanted.term(), _readable(request, wanted.event)
        if wanted.kind == "value":
            for chosen in known.filter(key=name_key(wanted.property)).exclude(holds=NUMBER.name):
                names = _texts(chosen, term, COMPLETIONS)
        else:
            things = Event.listed() if wanted.kind == "event" else known
            names = [each.name for each in search.matching(things, term)[:COMPLETIONS]]
    typed = wanted.typed if wanted else ""
    options = [(name, spelled) for name in names if (spelled := _spelled(name)) != typed]
    return render(request, "builder/picker.html#completions", {"options": options, "typed": typed})


def _spelled(name: str) -> str:
    """After a dot or a comma, a bare digit would begin a number."""
    return printer.in_quotes(name) if name[0].isdigit() else printer.spelled(name)
