"""The pages of tags and attributes."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.database import reading
from core.errors import Refusal, quoted
from core.web import Form, SearchForm, Text, form_page, page, paged, search_term
from tags.attribute_types import TYPES
from tags.catalogue import conversions, histograms, privacy, recoding, search, targets
from tags.models import Attribute, Tag, Target
from tags.query import tree
from tags.query.printer import to_text
from tags.segments import audiences
from tags.store import chunks
from tags.store.lock import writing
from tags.store.names import clean_name
from tags.views.audience import audience_panel
from tags.views.links import builder_url
from tags.views.privacy import sees_private

_DESCRIBED = ("name", "group", "description")
_ORDERS = {"name": "key", "size": "size", "group": "group", "created": "created_at"}


class TagListForm(SearchForm):
    group = Text()
    sort = Text()


class HistogramForm(Form):
    path = Text()  # The line of the builder that a bar sets.


class DescribeForm(Form):
    name, group, description = Text(parse=clean_name), Text(), Text()
    shown_name, shown_group, shown_description = (Text(widget=forms.HiddenInput) for _n in range(3))

    def edited(self, now: Target) -> list[str]:
        """A field left as the form showed it must not undo what someone else has done since."""
        untouched = {n for n in _DESCRIBED if self.data.get(n, "") == self.data.get(f"shown_{n}")}
        return [getattr(now, n) if n in untouched else self.cleaned_data[n] for n in _DESCRIBED]


class ConvertForm(Form):
    to = Text()
    others = Text()
    drop = forms.BooleanField(required=False)


@requires(Right.COUNT)
def tag_list(request: HttpRequest) -> HttpResponse:
    asked = TagListForm.read(request.GET)
    term, group, sort = asked["search"], asked["group"], asked["sort"]
    tags = search.matching(Tag.objects.filter(**{"group": group} if group else {}), term, "-size")
    if field := _ORDERS.get(sort.removeprefix("-")):
        tags = tags.order_by(f"-{field}" if sort.startswith("-") else field, "key")
    with reading():
        search.recounted(shown := paged(request, tags))
        context = {"page": shown, "total": chunks.total(), "search": term, "sort": sort or "-size"}
    context["keep"] = {"group": group, "sort": sort}
    return render(request, "catalogue/tags.html", context)


@requires(Right.COUNT)
def tag_page(request: HttpRequest, pk: int) -> HttpResponse:
    tag = get_object_or_404(Tag, pk=pk)
    if "paste" in request.GET:  # By way of its number, in case it was renamed since.
        return redirect(reverse("paste", query={"tag": tag.name}))
    context = audience_panel(request, tree.HasTag(tag.name))
    return render(request, "catalogue/tag.html", {"target": tag, **context})


@requires(Right.COUNT)
def attribute_list(request: HttpRequest) -> HttpResponse:
    term = search_term(request)
    with reading():
        shown = paged(request, search.matching(Attribute.objects.all(), term))
        search.recounted(shown)
        rows, choices = [], search.choices(sees_private(request))
        for attribute in shown:
            values = choices.filter(attribute=attribute, size__gt=0).order_by("-size")
            rows.append((attribute, list(values[:4]), max(values.count() - 4, 0)))
        context = {"page": shown, "rows": rows, "total": chunks.total(), "search": term}
    return render(request, "catalogue/attributes.html", context)


@requires(Right.COUNT)
def attribute_page(request: HttpRequest, pk: int) -> HttpResponse:
    term = search_term(request)
    with reading():
        attribute = get_object_or_404(Attribute, pk=pk)
        query = tree.IsSet(attribute.name)
        context = {"target": attribute, "query": to_text(query), "search": term}
        context |= {"count": audiences.count(query), "total": chunks.total()}
        if attribute.is_private and not sees_private(request):
            return page(request, "catalogue/attribute.html", context | {"search": ""}, "list")
        if attribute.type.scale:
            context["histogram"] = histograms.of(attribute)
            return render(request, "catalogue/measure.html", context)
        values = search.choices(sees_private(request)).filter(attribute=attribute, size__gt=0)
        shown = paged(request, search.matching(values, term, "-size"))
        search.recounted(shown)
        rows = [(c, builder_url(to_text(tree.HasValue(attribute.name, (c.name,))))) for c in shown]
    context |= {"page": shown, "rows": rows}
    return page(request, "catalogue/attribute.html", context, "list")


@requires(Right.COUNT)
def histogram(request: HttpRequest, pk: int) -> HttpResponse:
    """Loaded after the page that shows it, which therefore never waits for it."""
    ordered = [name for name, each in TYPES.items() if each.scale]
    with reading():
        attribute = get_object_or_404(Attribute, pk=pk, holds__in=ordered)
        privacy.require_readable(attribute, sees_private(request))
        context = {"histogram": histograms.of(attribute), **HistogramForm.read(request.GET)}
    return render(request, "catalogue/histogram.html", context)


@requires(Right.EDIT)
def describe(request: HttpRequest, pk: int) -> HttpResponse:
    target = get_object_or_404(Target.objects.exclude(key=None), pk=pk)
    shown = {
        prefix + name: getattr(target, name) for name in _DESCRIBED for prefix in ("", "shown_")
    }
    form = DescribeForm.of(request, initial=shown)

    def act() -> str:
        with writing():
            now = targets.current(target)
            targets.describe(actor_of(request), now, *form.edited(now))
        return target.get_absolute_url()

    context = {"target": target, "groups": targets.groups()}
    return form_page(request, "catalogue/describe.html", context, act, form)


@requires(Right.EDIT)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    target = get_object_or_404(Target.objects.exclude(key=None), pk=pk)

    def act() -> str:
        targets.delete(actor_of(request), target)
        messages.success(request, _("%s is deleted.") % quoted(target.name))
        return reverse(f"{target.kind}s")

    context = {"thing": targets.with_present_size(target)}
    return form_page(request, "catalogue/delete.html", context, act)


@requires(Right.EDIT)
def convert(request: HttpRequest, pk: int) -> HttpResponse:
    target = get_object_or_404(targets.tags_and_attributes(), pk=pk)
    asked = ConvertForm.read(request.POST or request.GET)
    wish = conversions.Wish(asked["to"], asked["others"] == "no", asked["drop"])
    types = [each for each in recoding.convertible().values() if each.name != target.type_name]
    context: dict[str, Any] = {"target": target, "types": types, "wish": wish}
    if "preview" in request.GET:
        return render(request, "catalogue/convert.html#preview", context | _preview(target, wish))

    def act() -> str:
        try:
            new = conversions.convert(actor_of(request), target, wish)[0]
        except Refusal:
            context.update(_preview(target, wish))
            raise
        said = {"name": quoted(new.name), "kind": recoding.convertible()[wish.to].label}
        messages.success(request, _("%(name)s has been converted to %(kind)s.") % said)
        return new.get_absolute_url()

    return form_page(request, "catalogue/convert.html", context, act)


def _preview(target: Target, wish: conversions.Wish) -> dict[str, Any]:
    try:
        plan = conversions.preview(target, wish)
    except Refusal as refusal:
        return {"obstacle": str(refusal)}
    misfits = plan.misfits and conversions.misfits(plan, wish)
    return {"plan": plan, "misfits": misfits, "segments": conversions.concerned(target)}
