"""The pages of sources."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.access import actor_of, requires
from accounts.roles import Right
from connections import tasks
from connections.models import Source
from connections.sources import saved
from connections.systems import registry
from connections.views import runs
from connections.views.forms import TaskForm
from core.errors import Refusal
from core.web import Text, form_page
from tags.imports.options import Options, in_words
from tags.store.lock import writing
from tags.views.imports import posted


@requires(Right.EDIT)
def listing(request: HttpRequest) -> HttpResponse:
    rows = runs.rows_of(Source.objects.select_related("connection"))
    return render(request, "connections/sources.html", {"rows": rows})


@requires(Right.EDIT)
def show(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Source, pk=pk)
    context = runs.context_of(source) | {"may_run": actor_of(request).can(Right.ADMIN)}
    context["targets"] = source.targets.exclude(key=None).order_by("key")[:30]
    context["options"] = in_words(source.options)
    return render(request, "connections/source.html", context)


class SourceForm(TaskForm):
    settings, kinds = saved.SourceSettings, registry.SOURCES

    sql = Text(widget=forms.Textarea({"rows": 6, "spellcheck": "false"}))
    path = Text()
    cursor = Text()


@requires(Right.ADMIN)
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """A new one rests until its preview has been seen, and is saved only if that can be had."""
    from connections.sources import pulling  # Late, since it loads the databases' libraries.

    old, actor = get_object_or_404(Source, pk=pk) if pk else None, actor_of(request)
    before = saved.settings_of(old) if old else None
    initial = SourceForm.showing(old.schedule if old else "0 5 * * *")
    form = SourceForm.of(
        request, initial=initial | ({**dict(before), "name": old.name} if old and before else {})
    )

    def act() -> str:
        kinds = {each.name: each.kind for each in form.connections}
        is_query = kinds[form.cleaned_data["connection"]] == registry.DATABASE
        unused = dict.fromkeys(["path"] if is_query else ["sql", "cursor"])
        kept = {"options": before.options, "paused": before.paused} if before else {"paused": True}
        with writing():
            if not old:
                tasks.refuse_taken(form.cleaned_data["name"])
            source = saved.put(actor, form.cleaned_data["name"], form.chosen(**unused, **kept))
        if old and "preview" not in request.POST:
            return source.get_absolute_url()
        try:
            return reverse("upload", args=[pulling.sample(actor, source).key])
        except Refusal as refusal:
            if not old:
                saved.delete(actor, source)
            raise Refusal(str(refusal), field="sql" if is_query else "path") from None

    return form_page(request, "connections/source_form.html", {"old": old}, act, form)


@requires(Right.ADMIN)
@require_POST
def choose_options(request: HttpRequest, pk: int) -> HttpResponse:
    """From the import preview of its sample."""
    source = get_object_or_404(Source, pk=pk)
    if not source.sample:
        return redirect(source)
    options, _seen = posted(request.POST, Options(**source.sample.options))
    settings = saved.settings_of(source)
    settings.options = saved.chosen_in(options, source)
    settings.paused &= source.runs.exists()
    try:
        if options.is_log and not (options.day or options.key_column):
            raise Refusal(
                _(
                    "Under “Key column”, choose the one that identifies each row, such as the order"
                    " number. A row that changes is then corrected. If none does, choose “No key”."
                )
            )
        saved.put(actor_of(request), source.name, settings)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("upload", source.sample.key)
    saved.drop_sample(source)
    messages.success(request, _("Saved. Each run reads the source this way."))
    return redirect(source)


@requires(Right.ADMIN)
def reset(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Source, pk=pk)

    def act() -> str:
        saved.reset(actor_of(request), source)
        return source.get_absolute_url()

    return form_page(request, "connections/reset.html", {"source": source}, act)


@requires(Right.ADMIN)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Source, pk=pk)

    def act() -> str:
        saved.delete(actor_of(request), source)
        return reverse("sources")

    return form_page(request, "connections/delete.html", {"thing": source}, act)
