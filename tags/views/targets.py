"""The pages of tags and attributes."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.database import reading
from config.errors import quoted
from config.web import form_page, page, paged, posted, typed
from tags import audiences, histograms, search, targets
from tags.models import Attribute, Holds, Tag, Target
from tags.query import tree
from tags.query.printer import to_text
from tags.store import chunks
from tags.store.lock import writing
from tags.views.links import builder_url
from tags.views.panels import audience_panel

_DESCRIBED = ("name", "group", "description")
_ORDERS = {"name": "key", "size": "size", "group": "group", "created": "created_at"}


@requires(Right.COUNT)
def tag_list(request: HttpRequest) -> HttpResponse:
    term, group, sort = (typed(request, name) for name in ("search", "group", "sort"))
    tags = search.matching(Tag.objects.filter(**{"group": group} if group else {}), term, "-size")
    if field := _ORDERS.get(sort.removeprefix("-")):
        tags = tags.order_by(f"-{field}" if sort.startswith("-") else field, "key")
    with reading():
        context: dict[str, Any] = {
            "page": paged(request, tags),
            "total": chunks.total(),
            "search": term,
        }
        search.recounted(context["page"])
        context |= {"sort": sort or "-size", "keep": {"group": group, "sort": sort}}
        return page(request, "tags/tags.html", context, "list")


@requires(Right.COUNT)
def tag_page(request: HttpRequest, pk: int) -> HttpResponse:
    tag = get_object_or_404(Tag, pk=pk)
    if "paste" in request.GET:  # By way of its number, in case it was renamed since.
        return redirect(reverse("paste", query={"tag": tag.name}))
    context = audience_panel(request, tree.HasTag(tag.name))
    return render(request, "tags/tag.html", {"target": tag, **context})


@requires(Right.COUNT)
def attribute_list(request: HttpRequest) -> HttpResponse:
    term = typed(request, "search")
    with reading():
        shown = paged(request, search.matching(Attribute.objects.all(), term))
        search.recounted(shown)
        rows = []
        for attribute in shown:
            values = search.choices().filter(attribute=attribute, size__gt=0).order_by("-size")
            rows.append((attribute, list(values[:4]), max(values.count() - 4, 0)))
        context = {"page": shown, "rows": rows, "total": chunks.total(), "search": term}
    return page(request, "tags/attributes.html", context, "list")


@requires(Right.COUNT)
def attribute_page(request: HttpRequest, pk: int) -> HttpResponse:
    term = typed(request, "search")
    with reading():
        attribute = get_object_or_404(Attribute, pk=pk)
        query = tree.IsSet(attribute.name)
        context = {"target": attribute, "query": to_text(query), "search": term}
        context |= {"count": audiences.count(query), "total": chunks.total()}
        if attribute.holds != Holds.CHOICE:
            context["histogram"] = histograms.of(attribute)
            return render(request, "tags/measure.html", context)
        values = search.choices().filter(attribute=attribute, size__gt=0)
        shown = paged(request, search.matching(values, term, "-size"))
        search.recounted(shown)
        rows = [(c, builder_url(to_text(tree.HasValue(attribute.name, (c.name,))))) for c in shown]
    return page(request, "tags/attribute.html", context | {"page": shown, "rows": rows}, "list")


@requires(Right.COUNT)
def histogram(request: HttpRequest, pk: int) -> HttpResponse:
    """Loaded after the page that shows it, which therefore never waits for it."""
    with reading():
        attribute = get_object_or_404(Attribute.objects.exclude(holds=Holds.CHOICE), pk=pk)
        context = {"histogram": histograms.of(attribute), "path": typed(request, "path")}
    return render(request, "tags/histogram.html", context)


@requires(Right.EDIT)
def describe(request: HttpRequest, pk: int) -> HttpResponse:
    target = get_object_or_404(Target.objects.exclude(key=None), pk=pk)

    def act() -> str:
        with writing():
            now = targets.current(target)
            targets.describe(actor_of(request), now, *(edited(now, name) for name in _DESCRIBED))
        return target.get_absolute_url()

    def edited(now: Target, name: str) -> str:
        """A field left as the form showed it must not undo what someone else has done since."""
        untouched = request.POST.get(name, "") == request.POST.get(f"shown_{name}")
        return getattr(now, name) if untouched else posted(request, name)

    shown = {name: request.POST.get(f"shown_{name}", getattr(target, name)) for name in _DESCRIBED}
    fields = request.POST or target
    context = {"target": target, "fields": fields, "shown": shown, "groups": targets.groups()}
    return form_page(request, "tags/describe.html", context, act)


@requires(Right.EDIT)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    target = get_object_or_404(Target.objects.exclude(key=None), pk=pk)

    def act() -> str:
        targets.delete(actor_of(request), target)
        messages.success(request, _("%s is deleted.") % quoted(target.name))
        return reverse(f"{target.kind}s")

    return form_page(request, "tags/delete.html", {"thing": target}, act)
