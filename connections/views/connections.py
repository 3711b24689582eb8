"""The admins' page of connections and channels."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from connections import saved
from connections.models import Connection
from connections.systems import registry
from core.errors import Conflict, Refusal, quoted
from core.web import Form, Text, form_page
from tags.catalogue import channels
from tags.models import Channel
from tags.query.names import name_key
from tags.store.lock import writing
from tags.store.names import clean_name


@requires(Right.ADMIN)
def listing(request: HttpRequest) -> HttpResponse:
    every = Connection.objects.all()
    rows = [(each, registry.KINDS[each.kind].label, saved.users_of(each)) for each in every]
    context = {"connections": rows, "channels": Channel.objects.prefetch_related("tags")}
    return render(request, "connections/connections.html", context)


class _Unsaid(forms.Widget):
    def format_value(self, value: Any) -> None:
        """A secret is never sent back."""


class _UnsaidLine(_Unsaid, forms.TextInput):
    pass


class _UnsaidLines(_Unsaid, forms.Textarea):
    pass


class ConnectionForm(Form):
    name = Text(parse=clean_name)
    url = Text(widget=_UnsaidLine)
    private_key = Text(widget=_UnsaidLines({"rows": 3}))
    alerts = forms.BooleanField(required=False)
    new_secret = forms.BooleanField(required=False)


@requires(Right.ADMIN)
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    old = get_object_or_404(Connection, pk=pk) if pk else None
    form = ConnectionForm.of(
        request, initial={"name": old.name, "alerts": old.alerts} if old else {}
    )
    form.fields["name"].disabled = bool(old)

    def act() -> str | HttpResponse:
        name = form.cleaned_data["name"]
        with writing():
            if not old and Connection.objects.filter(key=name_key(name)).exists():
                cause = _("The name %s is taken. Choose another.")
                raise Conflict(cause % quoted(name), field="name")
            made = saved.put(actor_of(request), **form.cleaned_data)
        if made.signing_key:
            return render(request, "connections/signing_key.html", made._asdict())
        return reverse("connections")

    return form_page(request, "connections/connection.html", {"old": old}, act, form)


@requires(Right.ADMIN)
def test(request: HttpRequest, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, pk=pk)
    context: dict[str, Any] = {"connection": connection}

    def act() -> None:
        if fingerprint := request.POST.get("trust"):
            saved.trust(actor_of(request), connection, fingerprint)
            connection.refresh_from_db()
        try:
            saved.test(actor_of(request), connection)
        except Refusal as refusal:
            context["fingerprint"] = getattr(refusal, "fingerprint", "")
            raise
        context["works"] = True

    return form_page(request, "connections/test.html", context, act)


@requires(Right.ADMIN)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, pk=pk)

    def act() -> str:
        saved.delete(actor_of(request), connection)
        return reverse("connections")

    return form_page(request, "connections/delete.html", {"thing": connection}, act)


class ChannelForm(Form):
    name = Text(parse=clean_name)
    cap = forms.IntegerField(min_value=0, max_value=10**6, required=False)
    days = forms.IntegerField(min_value=1, max_value=366, initial=1)


@requires(Right.ADMIN)
def edit_channel(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    old = get_object_or_404(Channel, pk=pk) if pk else None
    initial = {"name": old.name, "cap": old.cap, "days": old.days} if old else {}
    form = ChannelForm.of(request, initial=initial)
    form.fields["name"].disabled = bool(old)

    def act() -> str:
        if old and "delete" in request.POST:
            channels.delete(actor_of(request), old)
        else:
            channels.put(actor_of(request), **form.cleaned_data)
        return reverse("connections")

    return form_page(request, "connections/channel.html", {"old": old}, act, form)
