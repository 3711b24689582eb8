"""What every page about one audience shows."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from django.http import HttpRequest

from config.accounts.access import actor_of
from config.accounts.roles import Right
from config.database import reading
from tags import audiences
from tags.query import tree
from tags.query.printer import to_text
from tags.query.tree import Query

IDS_PER_PAGE = 50


def audience_panel(
    request: HttpRequest, query: Query, also: Sequence[Query] = ()
) -> dict[str, Any]:
    """Its count, a page of its IDs for those who may see them, and the `counts` of `also`."""
    after, before = (audiences.read_cursor(request.GET.get(name)) for name in ("after", "before"))
    with reading():
        found = audiences.count_each([query, tree.exportable(query), *also])
        matched, exportable, *counts = found.counts
        sees_users = actor_of(request).can(Right.USERS)
        ids = audiences.page(query, IDS_PER_PAGE, after, before) if sees_users else None
        listed = ids.ids if ids and exportable < matched else []
        withheld = (
            set(compress(listed, audiences.check(tree.Suppressed(), listed))) if listed else ()
        )
    return {
        "query": to_text(query),
        "count": matched,
        "suppressed": matched - exportable,
        "exportable": exportable,
        "withheld": withheld,
        "counts": counts,
        "total": found.total,
        "ids": ids,
        "url": request.path,
    }
