"""One user's page."""

import hashlib
import json
from typing import Any, NamedTuple

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Actor, Right
from config.database import reading
from config.errors import Conflict, Refusal
from config.web import is_htmx, typed
from tags import user_edits, users
from tags.insights import reasons
from tags.insights.reasons import Standing
from tags.models import Attribute, Holds, Receipt
from tags.query import tree
from tags.store.ids import clean_id
from tags.store.lock import writing
from tags.views.calendars import calendars
from tags.views.panels import audience_panel

_MOST_LISTED = 50  # A choice with more values is searched instead.


class EditForm(forms.Form):
    """One edit. What the page showed is named by its number, and what was typed by its name."""

    add_user = forms.ChoiceField(choices=[(s, s) for s in Standing], required=False)
    tag = forms.CharField(required=False)
    remove_tag = forms.IntegerField(required=False)
    attribute = forms.CharField(required=False)
    set_value = forms.IntegerField(required=False)
    clear_value = forms.IntegerField(required=False)
    value = forms.CharField(required=False)
    other_value = forms.CharField(required=False)
    holds = forms.ChoiceField(choices=Holds, required=False)
    confirmed = forms.CharField(required=False)


class Row(NamedTuple):
    attribute: Attribute
    value: str
    choices: list[str]  # Empty unless they are few enough to list.


@requires(Right.USERS, to_post=Right.EDIT)
def user_page(request: HttpRequest) -> HttpResponse:
    wanted = typed(request, "id")
    if not wanted:
        return render(request, "tags/users.html", audience_panel(request, tree.Everyone()))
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
    found = "profile" in context or request.method == "POST"
    return render(request, "tags/user.html", context, status=200 if found else 404)


def _shown(request: HttpRequest, user_id: str) -> dict[str, Any]:
    if (standing := reasons.standing_of(user_id)) is not Standing.MEMBER:
        return {"missing": str(users.unknown(user_id)), "standing": standing}
    profile = users.profile(user_id)
    measures = Attribute.objects.exclude(holds=Holds.CHOICE)
    return {
        "profile": profile,
        "rows": [Row(each, value, _choices(each)) for each, value in profile.attributes],
        "kinds": json.dumps(dict(measures.values_list("key", "holds"))),
        "suppressed_by": users.suppressed_by(user_id),
        "segments": users.segments_of(user_id),
        **({} if is_htmx(request) else calendars(request, user_id)),
    }


def _choices(attribute: Attribute) -> list[str]:
    if attribute.holds != Holds.CHOICE:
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
        "kinds_offered": Holds.choices,
        "likely_kind": user_edits.likely_kind(value),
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
    value, confirmed = asked["value"] or asked["other_value"], asked["confirmed"]
    if "tag" in form.data:
        user_edits.add_tag(actor, user_id, asked["tag"], confirmed)
    elif "attribute" in form.data:
        user_edits.set_value_by_name(actor, user_id, asked["attribute"], value, asked["holds"])
    elif asked["remove_tag"]:
        user_edits.remove_tag(actor, user_id, asked["remove_tag"], confirmed)
    elif asked["set_value"]:
        user_edits.set_value(actor, user_id, asked["set_value"], value, confirmed)
    elif asked["clear_value"]:
        user_edits.clear_value(actor, user_id, asked["clear_value"])
    elif (standing := reasons.standing_of(user_id)) == asked["add_user"]:
        users.edit(actor, [users.Edit(user_id)])
    elif standing is not Standing.MEMBER or not asked["add_user"]:
        raise Conflict(_("The page was out of date, so nothing was changed."))
