"""The pages of deliveries. What loads the senders' libraries is imported late."""

import re
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.access import actor_of, requires
from accounts.roles import Right
from connections import tasks
from connections.deliveries import saved
from connections.models import Delivery, Run, Send
from connections.systems import registry
from connections.views import runs
from connections.views.forms import TaskForm
from core.errors import Refusal, quoted
from core.web import Form, Text, form_page, whole_number
from tags import formats
from tags.catalogue import channels
from tags.exports import columns
from tags.models import Event, Property, Segment, Tag
from tags.models.catalogue import OWN_EVENTS
from tags.segments import saved as segments
from tags.store.ids import clean_id
from tags.store.lock import writing
from tags.views.columns import offers

_TAG = "tag:"  # Begins a block list among the audiences. A segment begins with a colon.


@requires(Right.EXPORT)
def listing(request: HttpRequest) -> HttpResponse:
    rows = runs.rows_of(Delivery.objects.select_related("connection", "segment", "tag"))
    return render(request, "connections/deliveries.html", {"rows": rows})


def _page(request: HttpRequest, delivery: Delivery, name: str, **context: Any) -> HttpResponse:
    may_run = not delivery.tag_id or actor_of(request).can(Right.ADMIN)
    context |= runs.context_of(delivery) | {"may_run": may_run, "tab": name}
    return render(request, f"connections/{name}.html", context)


@requires(Right.EXPORT)
def show(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, get_object_or_404(Delivery, pk=pk), "delivery")


@requires(Right.EXPORT)
def preview(request: HttpRequest, pk: int) -> HttpResponse:
    from connections.deliveries import previews

    last = (delivery := get_object_or_404(Delivery, pk=pk)).last_run
    context: dict[str, Any] = {"was_held": last and last.state == Run.State.HELD}
    try:
        context["preview"] = previews.preview(delivery)
    except Refusal as refusal:
        context = {"fault": refusal}
    return render(request, "connections/delivery.html#preview", context)


def _variants(text: str) -> dict[str, float]:
    """As in `a, b` or `a=90, b=10`."""
    found = {}
    for each in filter(str.strip, re.split("[,，]", text)):
        name, _equals, weight = each.partition("=")
        if name.strip() in found or not re.fullmatch(r"\d*\.?\d+", weight.strip(" %") or "1"):
            raise Refusal(_("Write each variant once, as in a=90, b=10."))
        found[name.strip()] = float(weight.strip(" %") or 1)
    return found


class DeliveryForm(TaskForm):
    settings, kinds = saved.DeliverySettings, registry.DESTINATIONS

    send = forms.ChoiceField(choices=Send.choices, widget=forms.RadioSelect, initial=Send.ENTERED)
    backfill = forms.ChoiceField(
        choices={"yes": gettext_lazy("Are sent too"), "no": gettext_lazy("Are not sent")}.items(),
        widget=forms.RadioSelect,
        required=False,
    )
    path = Text()
    variants = Text(parse=_variants)
    holdout = forms.FloatField(min_value=0, max_value=99.99, required=False)

    def __init__(self, *args: Any, is_admin: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        audiences: list[Any] = [(f":{each.name}", each.name) for each in Segment.objects.all()]
        if is_admin and (tags := Tag.objects.filter(suppress=True).order_by("key")):
            audiences.append((_("Block lists"), [(_TAG + each.name, each.name) for each in tags]))
        self.fields["segment"] = forms.ChoiceField(choices=[("", _("Choose…")), *audiences])
        if self.connections[1:]:  # Addresses must not go to whichever is first in the alphabet.
            self.offer_connections(("", _("Choose…")))
        kinds = [(name, each.export_label) for name, each in formats.writable().items()]
        self.fields["format"] = forms.ChoiceField(
            choices=[("", _("By the file's name")), *kinds], required=False
        )
        offered = [("", _("None: every opt-out counts")), *((n, n) for n in channels.offered())]
        self.fields["channel"] = forms.ChoiceField(choices=offered, required=False)

    def asked(self, fields: list[str], old: Delivery | None) -> saved.DeliverySettings:
        given, had = self.cleaned_data, {each[2]: each[0] for each in old.columns} if old else {}
        kind = next(each.kind for each in self.connections if each.name == given["connection"])
        prefix, _colon, name = given["segment"].partition(":")
        specs = [had.get(f) or columns.spec_of(c) for f in fields if (c := columns.from_field(f))]
        if given["send"] != Send.ALL and not given["backfill"]:
            raise Refusal(_("Choose one."), field="backfill")
        return self.chosen(
            segment=None if prefix else name,
            tag=name if prefix else None,
            backfill=None if given["send"] == Send.ALL else given["backfill"] == "yes",
            columns=specs,
            path=None if kind == registry.WEBHOOK else given["path"],
            format=given["format"] if kind in registry.FILES else None,
            paused=bool(old and old.paused),
        )


def _shown(old: Delivery) -> dict[str, Any]:
    return dict(saved.settings_of(old)) | {
        "name": old.name,
        "segment": _TAG + old.tag.name if old.tag else f":{old.segment}",
        "backfill": {True: "yes", False: "no", None: ""}[old.backfill],
        "variants": ", ".join(f"{name}={weight:g}" for name, weight in old.variants),
        "holdout": f"{old.holdout:g}",
    }


@requires(Right.EXPORT)
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    old, actor = get_object_or_404(Delivery, pk=pk) if pk else None, actor_of(request)
    initial, fields = DeliveryForm.showing(old.schedule if old else "0 8 * * *"), []
    if old:
        initial, fields = initial | _shown(old), [each[2] for each in old.columns]
    elif segment := Segment.objects.filter(
        pk=whole_number(request.GET.get("segment", "")) or 0
    ).first():
        initial["segment"], fields = f":{segment.name}", segments.columns_of(segment)
    fields = request.POST.getlist("column") if request.method == "POST" else fields
    form = DeliveryForm.of(request, initial=initial, is_admin=actor.can(Right.ADMIN))

    def act() -> str:
        with writing():
            if not old:
                tasks.refuse_taken(form.cleaned_data["name"])
            return saved.put(
                actor, form.cleaned_data["name"], form.asked(fields, old)
            ).get_absolute_url()

    context = {"old": old, "any_segment": len(form.fields["segment"].choices) > 1}  # type: ignore[attr-defined]
    context |= offers(columns.from_fields(fields))
    return form_page(request, "connections/delivery_form.html", context, act, form)


@requires(Right.EXPORT)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=pk)

    def act() -> str:
        saved.delete(actor_of(request), delivery)
        return reverse("deliveries")

    return form_page(request, "connections/delete.html", {"thing": delivery}, act)


class ResultForm(Form):
    outcome = Text()  # An event's number and, for a sum, a property's.
    days = forms.IntegerField(min_value=1, max_value=365, initial=7)


@requires(Right.EXPORT)
def result(request: HttpRequest, pk: int) -> HttpResponse:
    from connections.deliveries import results

    delivery, asked = get_object_or_404(Delivery, pk=pk), ResultForm.read(request.GET)
    outcomes: dict[str, tuple[str, Event, str]] = {}
    sums = Property.objects.filter(holds="number", deleted=False, personal=False).order_by("key")
    for event in Event.objects.exclude(key__in=OWN_EVENTS).order_by("-size", "key")[:100]:
        outcomes[str(event.pk)] = event.name, event, ""
        for each in sums.filter(event=event):
            label = _("Sum of %s") % quoted(f"{event.name}.{each.name}")
            outcomes[f"{event.pk}.{each.pk}"] = label, event, each.name
    chosen = asked["outcome"] if asked["outcome"] in outcomes else next(iter(outcomes), "")
    context: dict[str, Any] = {"outcomes": outcomes, "chosen": chosen, "days": asked["days"]}
    if chosen:
        _label, event, context["summed"] = outcomes[chosen]
        try:
            compared = results.compare(
                actor_of(request), delivery, event, context["summed"], asked["days"]
            )
            context["groups"] = [
                (each, _figures(each, bool(context["summed"]))) for each in compared
            ]
        except Refusal as refusal:
            context["fault"] = refusal
    return _page(request, delivery, "result", **context)


def _figures(group: Any, summed: bool) -> dict[str, Any]:
    """Its difference from the baseline: in the sum's own unit, or in percentage points."""
    figures: dict[str, Any] = {"mean": f"{float(group.sums.mean):,.2f}"}
    if found := group.means if summed else group.rates:
        numbers = (each * (1 if summed else 100) for each in (found.difference, *found.interval))
        figures |= dict(
            zip(("difference", "low", "high"), (f"{n:+,.2f}" for n in numbers), strict=True)
        )
        figures["direction"] = found.direction
    return figures


def _fates(request: HttpRequest, deliveries: list[Delivery]) -> dict[str, Any]:
    from connections.deliveries import previews

    wanted = Text().clean(request.GET.get("id"))
    try:
        fates = [(each, previews.why(each, clean_id(wanted))) for each in deliveries if wanted]
    except Refusal as refusal:
        return {"wanted": wanted, "fault": refusal}
    return {"wanted": wanted, "fates": fates}


@requires(Right.EXPORT)
def why(request: HttpRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=pk)
    return _page(request, delivery, "why", **_fates(request, [delivery]))


@requires(Right.USERS)
def fates(request: HttpRequest, pk: int) -> HttpResponse:
    """For a segment's Why."""
    deliveries = list(Delivery.objects.filter(segment=get_object_or_404(Segment, pk=pk)))
    return render(request, "connections/why.html#fates", _fates(request, deliveries))
