"""The query builder: one page, whose conditions, text and result are kept in step."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.translation import gettext as _

from config.accounts.access import requires
from config.accounts.roles import Right
from config.errors import Refusal
from config.web import is_htmx, page
from tags.query import outline, tree
from tags.query.outline import Block
from tags.query.printer import to_text
from tags.store.catalogue import BadQuery, parse, refusing
from tags.views.conditions import lines_of
from tags.views.links import builder_url
from tags.views.panels import audience_panel
from tags.views.revising import Entries
from tags.views.subjects import segment_being_edited


@requires(Right.COUNT)
def builder(request: HttpRequest) -> HttpResponse:
    form = request.POST if request.method == "POST" else request.GET
    clicked = "edit" in request.POST
    text = form.get("q", "")
    # While a field is being typed in, only what follows from it is redrawn.
    typing = request.POST.get("edit") == "typed::"
    root, entries = Block(), Entries()
    context: dict[str, Any] = {"segment": segment_being_edited(form), "clicked": clicked}
    try:
        if "outline" in request.POST:
            root = _posted_outline(request.POST, entries)
        if clicked:
            text = to_text(query) if (query := root.query()) else ""
        # Always through the text, so that limits hold and errors have positions in it.
        query = parse(text) if text.strip() else tree.Everyone()
        if not clicked:
            root = outline.outline_of(query)
        lines = lines_of(root, entries)
        if entries.faults(root):
            context["unfinished"] = True
        else:
            context |= audience_panel(request, query, lines.queries())
            lines.fill(iter(context["counts"]))
    except BadQuery as error:
        context |= {"error": error, "excerpt": _excerpt(text, error.position)}
        lines = lines_of(root, entries)
    context |= {"text": text, "lines": lines, "outline": json.dumps(outline.to_json(root))}
    context["url"] = builder_url(text, context["segment"])

    partial = "counts" if typing else "update" if request.POST else "result"
    response = page(request, "tags/builder.html", context, partial)
    if is_htmx(request) and request.POST:
        response["HX-Push-Url" if clicked and not typing else "HX-Replace-Url"] = context["url"]
    return response


def _posted_outline(form: QueryDict, entries: Entries) -> Block:
    """The outline that was on screen, after the click if there was one."""
    try:
        with refusing():
            root = outline.from_json(json.loads(str(form["outline"])))
            if not isinstance(root, Block):
                raise TypeError(root)
            if edit := form.get("edit"):
                entries.take(root, form)
                _click(root, entries, *edit.split(":", 2))
            return root
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise Refusal(_("This page is out of date. Reload it and try again.")) from error


def _click(root: Block, entries: Entries, verb: str, place: str, argument: str) -> None:
    path = [int(step) for step in place.split("-") if step]
    if verb in ("list", "unlist"):
        entries.list_value(root.at(path), int(argument) if verb == "unlist" else None)
    elif verb not in ("typed", "chosen"):
        outline.edit(root, verb, path, argument)


def _excerpt(text: str, position: int) -> tuple[str, str, str] | None:
    """The text before, at and after a fault."""
    if not position:
        return None
    at = position - 1
    return text[max(at - 30, 0) : at], text[at : at + 1] or " ", text[at + 1 : at + 30]
