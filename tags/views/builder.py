"""The query builder: one page, whose conditions, text and result are kept in step."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse

from config.accounts.access import requires
from config.accounts.roles import Right
from config.web import is_htmx, page
from tags.query import outline, tree
from tags.query.outline import Block
from tags.query.printer import to_text
from tags.store.catalogue import BadQuery, parse
from tags.views.conditions import lines_of
from tags.views.edits import edited
from tags.views.links import builder_url
from tags.views.panels import audience_panel
from tags.views.revising import Entries
from tags.views.subjects import check_values, segment_being_edited


@requires(Right.COUNT)
def builder(request: HttpRequest) -> HttpResponse:
    form = request.POST if request.method == "POST" else request.GET
    text, segment = form.get("q", ""), segment_being_edited(form)
    edits = request.POST.getlist("edit")
    root, entries = Block(), Entries()
    context: dict[str, Any] = {"segment": segment, "unread": True}
    try:
        retyped = outline.outline_of(_parsed(text)) if not edits or "retyped" in form else None
        root = edited(request.POST, entries, retyped) if edits else retyped or root
        context["unread"] = False
        if edits:
            text = to_text(query) if (query := root.query()) else ""
            context["rewritten"] = True
        # Always through the text, so that limits hold and errors have positions in it.
        query = _parsed(text)
        check_values(query, segment)
        lines = lines_of(root, entries)
        if entries.faults(root):
            context["broken"] = True
        else:
            context |= audience_panel(request, query, lines.queries())
            lines.fill(iter(context["counts"]))
    except BadQuery as error:
        context |= {"broken": True, "error": error, "excerpt": _excerpt(text, error.position)}
        lines = lines_of(root, entries)
    lines.mark_unknown_values()
    context |= {"text": text, "lines": lines, "outline": json.dumps(outline.to_json(root))}
    context["url"] = builder_url(text, segment)

    if not request.POST:
        partial = "result"
    elif context["unread"]:
        partial = "answer"  # The conditions stay as they were, until the text can be read.
    else:
        partial = "counts" if edits == ["typed::"] else "update"
    return page(request, "tags/builder.html", context | {"answering": is_htmx(request)}, partial)


def _parsed(text: str) -> tree.Query:
    return parse(text) if text.strip() else tree.Everyone()


def _excerpt(text: str, position: int) -> tuple[str, str, str] | None:
    """The text before, at and after a fault."""
    if not position:
        return None
    at = position - 1
    return text[max(at - 30, 0) : at], text[at : at + 1] or " ", text[at + 1 : at + 30]
