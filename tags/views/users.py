"""One user's page, with their timeline and their year of each event."""

import hashlib
import json
from calendar import isleap
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Actor, Right
from core.database import reading
from core.errors import Conflict, Refusal
from core.web import Form, Text, is_htmx, paged
from tags.attribute_types import TYPES
from tags.campaigns import why
from tags.campaigns.why import Standing
from tags.events import occurrences, user_timeline
from tags.models import Attribute, Event, Receipt
from tags.query import tree
from tags.query.names import name_key
from tags.store import days
from tags.store.catalogue import BadQuery
from tags.store.ids import clean_id
from tags.store.lock import writing
from tags.users import records, search, values
from tags.views.audience import audience_panel

_MOST_LISTED = 50  # A choice with more values is searched instead.


class FindForm(Form):
    id = Text()
    year = Text()  # Of the calendars.
    event = Text()  # Of the timeline, as is the next.
    before = Text()


class EditForm(Form):
    """One edit. What the page showed is named by its number, and what was typed by its name."""

    add_user = forms.ChoiceField(choices=[(s, s) for s in Standing], required=False)
    tag = forms.CharField(required=False)
    remove_tag = forms.IntegerField(required=False)
    attribute = forms.CharField(required=False)
    set_value = forms.IntegerField(required=False)
    clear_value = forms.IntegerField(required=False)
    value = forms.CharField(required=False)
    other_value = forms.CharField(required=False)
    holds = forms.ChoiceField(choices=lambda: [(name, name) for name in TYPES], required=False)
    confirmed = forms.CharField(required=False)


@requires(Right.USERS, to_post=Right.EDIT)
def user_page(request: HttpRequest) -> HttpResponse:
    wanted = FindForm.read(request.GET)["id"]
    if not wanted:
        return render(request, "users/users.html", audience_panel(request, tree.Everyone()))
    context: dict[str, Any] = {"wanted": wanted}
    if request.method == "POST":
        try:
            _edit_once(request, clean_id(wanted))
            if not is_htmx(request):
                return redirect(request.get_full_path())
        except Refusal as refusal:
            context |= _refused(request, refusal)
    try:
        with reading():
            context |= _shown(request, clean_id(wanted))
    except Refusal as refusal:
        context["missing"] = str(refusal)
    if context.get("standing") is Standing.UNKNOWN and request.method == "GET":
        having = search.people(wanted)
        if len(having.listed) == 1:
            return redirect(reverse("user", query={"id": having.listed[0].id}))
        if having.listed:
            return render(request, "users/users.html", {"wanted": wanted, "people": having})
        context["not_as_value"] = search.is_contact(wanted)
    found = "profile" in context or request.method == "POST"
    return render(request, "users/user.html", context, status=200 if found else 404)


def _shown(request: HttpRequest, user_id: str) -> dict[str, Any]:
    if (standing := why.standing_of(user_id)) is not Standing.MEMBER:
        return {"missing": str(records.unknown(user_id)), "standing": standing}
    profile = records.profile(user_id)
    widgets = {
        key: TYPES[holds].widget for key, holds in Attribute.objects.values_list("key", "holds")
    }
    return {
        "profile": profile,
        "rows": [(each, value, _choices(each)) for each, value in profile.attributes],
        "kinds": json.dumps({key: widget for key, widget in widgets.items() if widget != "text"}),
        "suppressed_by": records.suppressed_by(user_id),
        **_segments(user_id),
        **({} if is_htmx(request) else calendars(request, user_id) | _timeline(request, user_id)),
    }


def _segments(user_id: str) -> dict[str, Any]:
    try:
        return {"segments": records.segments_of(user_id)}
    except BadQuery as error:
        return {"broken_segment": error}


def _choices(attribute: Attribute) -> list[str]:
    """Empty unless they are few enough to list."""
    if not attribute.type.lists_values:
        return []
    listed = attribute.choices.order_by("key").values_list("name", flat=True)[: _MOST_LISTED + 1]
    return list(listed) if len(listed) <= _MOST_LISTED else []


def _refused(request: HttpRequest, refusal: Refusal) -> dict[str, Any]:
    fields = request.POST
    value = (fields.get("value") or fields.get("other_value", "")).strip()
    return {
        "refusal": refusal,
        "about_tags": "tag" in fields or "remove_tag" in fields,
        "fields": fields,
        "value": value,
        "types": TYPES.values(),
        "likely_type": values.likely_type(fields.get("attribute", ""), value),
    }


def _edit_once(request: HttpRequest, user_id: str) -> None:
    """The page sends an edit again, with the same key, until it has an answer."""
    form, given = EditForm(request.POST), request.headers.get("Idempotency-Key")
    if not form.is_valid():
        raise Refusal(str(next(iter(form.errors.values()))[0]))
    key = hashlib.sha256(f"page {request.user.pk} {given}".encode()).hexdigest()
    with writing():
        if not given or Receipt.objects.get_or_create(key=key, defaults={"answer": {}})[1]:
            _edit(actor_of(request), user_id, form)


def _edit(actor: Actor, user_id: str, form: EditForm) -> None:
    asked = form.cleaned_data
    value = asked["value"] or asked["other_value"]
    editor = partial(records.PageEditor, actor, user_id, asked["confirmed"])
    if "tag" in form.data:
        editor().add_tag(asked["tag"])
    elif "attribute" in form.data:
        editor().set_value_by_name(asked["attribute"], value, asked["holds"])
    elif asked["remove_tag"]:
        editor().remove_tag(asked["remove_tag"])
    elif asked["set_value"]:
        editor().set_value(asked["set_value"], value)
    elif asked["clear_value"]:
        editor().clear_value(asked["clear_value"])
    elif (standing := why.standing_of(user_id)) == asked["add_user"]:
        records.edit(actor, [records.Edit(user_id)])
    elif standing is not Standing.MEMBER or not asked["add_user"]:
        raise Conflict(_("The page was out of date, so nothing was changed."))


_EVENTS_PER_PAGE, _OCCURRENCES_PER_PAGE = 10, 20
_PITCH = 16


def _timeline(request: HttpRequest, user_id: str) -> dict[str, Any]:
    asked = FindForm.read(request.GET)
    only = Event.objects.filter(key=name_key(asked["event"])).first()
    try:
        found = user_timeline.page(user_id, _OCCURRENCES_PER_PAGE, asked["before"], only)
    except Refusal:  # A faulty value in a URL is no error.
        found = user_timeline.page(user_id, _OCCURRENCES_PER_PAGE, only=only)
    return {"timeline": found, "only": only}


def calendars(request: HttpRequest, user_id: str) -> dict[str, Any]:
    """Of the year in the URL, or else of the user's latest. Call while `reading`."""
    today = days.today()
    shown = paged(request, Event.listed().order_by("-size", "key"), _EVENTS_PER_PAGE)
    attended = {event: occurrences.attendance(event, user_id) for event in shown}
    with_days = {day.year for each in attended.values() for day in each}
    years = {str(year): year for year in sorted({*with_days, today.year})}
    latest = max((year for year in with_days if year <= today.year), default=today.year)
    year = years.get(FindForm.read(request.GET)["year"], latest)
    found = []
    for event, done in attended.items():
        streaks = occurrences.current_streak(done, today), occurrences.longest_streak(done)
        in_year = sum(day.year == year for day in done)
        found.append((event, done, in_year, *streaks, _squares(year, set(done))))
    chosen = {"years": list(years), "year": str(year), "today": today}
    return {"calendars": found, "page": shown, **chosen}


def _squares(year: int, done: set[date]) -> Iterator[tuple[date, int, int, bool]]:
    """Each day, its x and y, and whether it is done. A week is a column, from Monday down."""
    first = date(year, 1, 1)
    for index in range(366 if isleap(year) else 365):
        day, (week, weekday) = first + timedelta(index), divmod(first.weekday() + index, 7)
        yield day, week * _PITCH, weekday * _PITCH, day in done
