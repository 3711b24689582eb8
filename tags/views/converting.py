"""Converting a tag or attribute from its page."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.errors import Refusal, quoted
from config.web import form_page
from tags import converting, targets
from tags.models import Target
from tags.recoding import kind_of


@requires(Right.EDIT)
def convert(request: HttpRequest, pk: int) -> HttpResponse:
    target = get_object_or_404(targets.tags_and_attributes(), pk=pk)
    form = request.POST or request.GET
    kinds = {kind: label for kind, label in converting.KINDS.items() if kind != kind_of(target)}
    wish = converting.Wish(form.get("to", ""), form.get("others") == "no", "drop" in form)
    context: dict[str, Any] = {"target": target, "kinds": kinds, "wish": wish}
    if "preview" in request.GET:
        return render(request, "tags/convert.html#preview", context | _preview(target, wish))

    def act() -> str:
        try:
            new = converting.convert(actor_of(request), target, wish)[0]
        except Refusal:
            context.update(_preview(target, wish))
            raise
        said = {"name": quoted(new.name), "kind": kinds[wish.to]}
        messages.success(request, _("%(name)s is now a %(kind)s.") % said)
        return new.get_absolute_url()

    return form_page(request, "tags/convert.html", context, act)


def _preview(target: Target, wish: converting.Wish) -> dict[str, Any]:
    try:
        plan = converting.preview(target, wish)
    except Refusal as refusal:
        return {"obstacle": str(refusal)}
    misfits = plan.misfits and converting.misfits(plan, wish)
    return {"plan": plan, "misfits": misfits, "segments": converting.concerned(target)}
