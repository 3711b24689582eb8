"""Tagging many users at once, and suppressing a tag. Each form says first what it will do."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.web import Form, Text, beside, form_page
from tags.catalogue import channels, suppression, tagging, targets
from tags.imports.options import match_option, matched_attribute
from tags.models import Kind, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.segments import audiences
from tags.store.effects import Outcome
from tags.store.names import clean_name
from tags.users import pasted, pasted_values
from tags.views.audience import page_query


class TaggingForm(Form):
    tag = Text(parse=clean_name)
    mode = Text()
    confirm = Text()  # Whether the page said that the tag is `new` or `existing`.

    @property
    def removing(self) -> bool:
        return self["mode"].value() == "remove"

    def is_confirmed(self) -> bool:
        """Not if the tag has been renamed or deleted since: the form then says that it is new."""
        if self.cleaned_data["confirm"] == "existing":
            return Tag.objects.filter(key=name_key(self.cleaned_data["tag"])).exists()
        return "confirm" in self.data


class PasteForm(TaggingForm):
    ids = Text(verbatim=True, widget=forms.Textarea)
    lookalikes = Text()
    match = Text()  # As an import's option.


@requires(Right.EDIT)
def tag_audience(request: HttpRequest) -> HttpResponse:
    query = page_query(request, request.GET.get("q", ""))
    form = TaggingForm.of(request, initial={"tag": request.GET.get("tag")})
    context: dict[str, Any] = {"count": audiences.count(query)}

    def act() -> str | None:
        tag, remove = form.cleaned_data["tag"], form.removing
        if form.is_confirmed():
            outcome = tagging.tag_audience(actor_of(request), tag, query, remove=remove)
            return _done(request, outcome)
        if "back" not in request.POST:
            with beside("tag"):
                context["impact"] = tagging.impact(tag, query, remove=remove)
        return None

    return form_page(request, "catalogue/tagging.html", context, act, form)


@requires(Right.EDIT)
def paste(request: HttpRequest) -> HttpResponse:
    form = PasteForm.of(request, initial={"tag": request.GET.get("tag")})
    context: dict[str, Any] = {"pasting": True}

    def act() -> str | None:
        if "back" in request.POST:
            return None
        given = form.cleaned_data
        if attribute := matched_attribute(given["match"]):
            return _paste_values(request, form, attribute, context)
        if not given["match"] and (sign := pasted_values.sign_in(given["ids"], given["tag"])):
            context.update(sign=sign, sign_option=match_option(sign.attribute))
            return None
        return _paste_ids(request, form, context)

    return form_page(request, "catalogue/tagging.html", context, act, form)


def _paste_ids(request: HttpRequest, form: PasteForm, context: dict[str, Any]) -> str | None:
    given, tag, remove = form.cleaned_data, form.cleaned_data["tag"], form.removing
    with beside("ids"):
        listed = pasted.ids_in(given["ids"])
    context["found"] = found = pasted.compared(listed, tag, given["lookalikes"])
    if found.undecided:
        return None
    if form.is_confirmed():
        add, take = ([], found.ids) if remove else (found.ids, [])
        outcome = tagging.edit_members(actor_of(request), tag, add, take, keep_erased=True)
        return _done(request, outcome)
    with beside("tag"):
        context["impact"] = tagging.impact_on(tag, found.ids, len(found.strangers), remove=remove)
    return None


def _paste_values(
    request: HttpRequest, form: PasteForm, attribute: str, context: dict[str, Any]
) -> str | None:
    given, tag, remove = form.cleaned_data, form.cleaned_data["tag"], form.removing
    found = pasted_values.matched(given["ids"], attribute, tag, given["lookalikes"])
    context["matched"] = found
    if found.question:
        return None
    if form.is_confirmed():
        return _done(request, tagging.tag_users(actor_of(request), tag, found.users, remove=remove))
    with beside("tag"):
        context["impact"] = tagging.impact(tag, tree.Everyone(), remove=remove, among=found.users)
    return None


def _done(request: HttpRequest, outcome: Outcome) -> str:
    [effect] = outcome.effects
    counts = {"added": f"{effect.added:,}", "removed": f"{effect.removed:,}"}
    messages.success(request, _("Users added: %(added)s. Removed: %(removed)s.") % counts)
    return targets.named(Kind.TAG, effect.name).get_absolute_url()


@requires(Right.ADMIN)
def suppress(request: HttpRequest, pk: int) -> HttpResponse:
    tag = get_object_or_404(Tag, pk=pk)

    def act() -> str:
        wanted = "suppress" in request.POST
        only = request.POST.getlist("channel") if wanted else []
        suppression.mark(actor_of(request), tag, wanted, only)
        return tag.get_absolute_url()

    context = {"tag": tag, "count": audiences.count(tree.HasTag(tag.name))}
    context |= {"channels": channels.offered(), "bound": [c.name for c in tag.channels.all()]}
    return form_page(request, "catalogue/suppress.html", context, act)
