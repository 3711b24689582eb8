"""What the page of any board shows: its rows, whoever was found, and the tools above them."""

from collections.abc import Callable
from typing import Any

from django.utils import timezone

from leaderboard import boards, times
from leaderboard.boards import NAMESAKES, Board, Ranked
from leaderboard.views.selections import Selection
from tags.models import Segment, Tag
from tags.query import functions
from tags.query.printer import spelled, to_text

PAGE = 100
PODIUM = 3
_OFFERED = 200  # Of segments, and of tags.

Row = dict[str, Any]


def contents(
    board: Board,
    selection: Selection,
    wanted: str,
    *,
    with_tags: bool,
    complete: Callable[[list[Row]], None] = lambda rows: None,
) -> dict[str, Any]:
    """`wanted` is the ID to show with its neighbours, if any. `complete` may add to the rows."""
    offset = (selection.page - 1) * PAGE
    ranked = board.page(offset, PAGE + 1)
    more, ranked = len(ranked) > PAGE, ranked[:PAGE]
    place = board.place(wanted) if wanted else None
    around = place.around if place else []
    tags = boards.few_tags([entry for rank, entry in ranked + around]) if with_tags else {}
    zone, day = timezone.get_current_timezone(), timezone.localdate()
    unfound = selection.link(find="", standing=0)
    finding = f"{unfound}{'' if unfound == '?' else '&'}standing="

    def row(one: Ranked) -> Row:
        """Flat and already text: a template is slow at attributes and at numbers."""
        rank, entry = one
        moment = times.moment(entry.entered_at).astimezone(zone)
        exactly = moment.replace(tzinfo=None).isoformat(" ", "milliseconds")
        return {
            "ranked": one,
            "key": str(entry.id),
            "rank": f"{rank:,}",
            "id": entry.user_id,
            "name": "" if entry.name == entry.user_id else entry.name,
            "link": f"{finding}{entry.id}",
            "online": entry.online,
            "found": place and entry.id == place.entry.id,
            "tags": tags.get(entry.position),
            "entered": exactly[11:19] if moment.date() == day else exactly[:16],
            "entered_exactly": exactly,
            "contribution": f"{entry.contribution:,}",
        }

    rows, near = list(map(row, ranked)), list(map(row, around))
    complete(rows + near)
    apart = PODIUM if selection.page == 1 else 0
    return {
        "podium": rows[:apart],
        "rows": rows[apart:],
        "place": place,
        "around": near,
        "unfound": unfound,
        "first": offset + 1,
        "last": offset + len(rows),
        "size": None if selection.q else board.listing.size,
        "top": selection.link(page=1),
        "previous": selection.page > 1 and selection.link(page=selection.page - 1),
        "next": more and selection.link(page=selection.page + 1),
    }


def namesakes(board: Board, selection: Selection, as_id: str) -> dict[str, Any]:
    """Unless what is looked for is an ID there, those who have it in their name."""
    found = [] if board.listing.find([as_id]) else board.named(selection.find)
    links = [(each, selection.link(find="", standing=each.id)) for each in found[:NAMESAKES]]
    return {"namesakes": links, "more_namesakes": len(found) > NAMESAKES}


def tools(selection: Selection, *, may_filter: bool) -> dict[str, Any]:
    offers = []
    if may_filter:
        segments = Segment.current().values_list("name", flat=True)[:_OFFERED]
        tags = Tag.objects.order_by("-size").values_list("name", flat=True)[:_OFFERED]
        offers = [(name, to_text(functions.InSegment(name))) for name in segments]
        offers += [(name, spelled(name)) for name in sorted(tags, key=str.casefold)]
    return {
        "selection": selection,
        "may_filter": may_filter,
        "offers": offers,
        "unfiltered": selection.link(q="", page=1),
        "kept_by_filter": selection.fields(q="", page=1),
        "kept_by_find": selection.fields(find="", standing=0, page=1),
    }
