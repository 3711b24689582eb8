"""Applies what was done in the builder since its conditions were last drawn.

The page sends all of it each time, and names lines by the paths they were drawn with. So a request
can be repeated, or replaced by a later one, and nothing is lost or done twice.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.http import QueryDict
from django.utils.translation import gettext as _

from config.errors import Refusal
from tags.query import outline
from tags.query.outline import Block, Row
from tags.store.catalogue import refusing
from tags.views.revising import Entries


def edited(form: QueryDict, entries: Entries, retyped: Block | None) -> Block:
    """The outline that was on screen, or the one typed since, after its fields and each click."""
    with _fitting_the_page(), refusing():
        drawn = outline.from_json(json.loads(str(form["outline"])))
        if not isinstance(drawn, Block):
            raise TypeError(drawn)
        root = retyped or drawn
        lines = outline.counterparts(drawn, root)
        # Scripts send the fields as one, since Django takes only 1,000 in a request.
        entries.take(lines, form.dict() | json.loads(form.get("fields", "{}")))
        _click(root, lines, entries, form.getlist("edit"))
        for place, node in lines.items():
            if node:
                entries.of(node).drawn_at = place
        return root


def _click(
    root: Block, lines: dict[str, Row | Block | None], entries: Entries, edits: list[str]
) -> None:
    unlisted: dict[str, set[int]] = defaultdict(set)
    for edit in edits:
        verb, place, argument = edit.split(":", 2)
        node = lines[place]
        path = next((path for path, each in root.walk() if each is node), None)
        if path is None or verb in ("typed", "chosen"):
            continue  # The line is gone, or its fields say it all.
        if verb == "list":
            entries.list_value(root.at(path), None)
        elif verb != "unlist":
            outline.edit(root, verb, path, argument)
            lines[place] = root.at(path) if verb == "replace" else node
        elif (index := int(argument)) not in unlisted[place]:
            entries.list_value(root.at(path), index - sum(n < index for n in unlisted[place]))
            unlisted[place].add(index)


@contextmanager
def _fitting_the_page() -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise Refusal(_("This page is out of date. Reload it and try again.")) from error
