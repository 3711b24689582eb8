"""An admin's dialogs for an event's properties and its expiry."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import quoted
from core.web import Form, form_page
from tags.attribute_types import NUMBER, TEXT
from tags.events import expiry, property_admin
from tags.models import Event, Property
from tags.segments import saved


class AcceptForm(Form):
    holds = forms.ChoiceField(choices=[(each.name, each.label) for each in (NUMBER, TEXT)])


class ExpiryForm(Form):
    days = forms.IntegerField(required=False, min_value=1, max_value=expiry.MOST_DAYS)
    shown = forms.IntegerField(required=False)  # The days whose effect the dialog has stated.


def _property(pk: int) -> Property:
    return get_object_or_404(Property, pk=pk, deleted=False, event__key__isnull=False)


@requires(Right.ADMIN)
def privacy(request: HttpRequest, pk: int) -> HttpResponse:
    property = _property(pk)

    def act() -> str:
        property_admin.mark(actor_of(request), property, hidden="public" not in request.POST)
        said = _("%s is public.") if "public" in request.POST else _("%s is private.")
        messages.success(request, said % quoted(property.name))
        return property.event.get_absolute_url()

    return form_page(request, "events/property_privacy.html", {"property": property}, act)


@requires(Right.ADMIN)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    property = _property(pk)

    def act() -> str:
        property_admin.delete(actor_of(request), property)
        messages.success(request, _("%s is deleted.") % quoted(property.name))
        return property.event.get_absolute_url()

    context = {
        "property": property,
        "segments": saved.using(property),
        "reach": lambda: property_admin.reach(property),
    }
    return form_page(request, "events/property_delete.html", context, act)


@requires(Right.ADMIN)
def accept(request: HttpRequest, pk: int) -> HttpResponse:
    property = get_object_or_404(Property, pk=pk, event__key__isnull=False)
    form = AcceptForm.of(request, initial={"holds": property.holds})

    def act() -> str:
        property_admin.accept(actor_of(request), property, form.cleaned_data["holds"])
        messages.success(request, _("%s is accepted again.") % quoted(property.name))
        return property.event.get_absolute_url()

    return form_page(request, "events/property_accept.html", {"property": property}, act, form)


@requires(Right.ADMIN)
def choose_expiry(request: HttpRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(Event, pk=pk)
    form = ExpiryForm.of(request, initial={"days": event.detail_days})
    context: dict[str, object] = {"event": event}

    def act() -> str | None:
        if (keep := form.cleaned_data["days"]) and keep != form.cleaned_data["shown"]:
            context.update(due=expiry.preview(event, keep), keep=keep)
            return None
        expiry.choose(actor_of(request), event, keep)
        messages.success(request, _("Saved the expiry of %s.") % quoted(event.name))
        return event.get_absolute_url()

    return form_page(request, "events/expiry.html", context, act, form)
