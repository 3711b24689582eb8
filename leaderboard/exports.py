"""Exporting a board: recorded, kept and downloaded like any other export."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from datetime import tzinfo
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from accounts import audit
from accounts.roles import Actor, Right
from core.errors import Conflict
from jobs import running
from jobs.running import Attempt, Progress
from leaderboard import boards, rooms, times
from leaderboard.across import boards as period_boards
from leaderboard.across.scopes import Period, Ranks, Scope, clean_day
from leaderboard.boards import Board
from leaderboard.models import Room
from leaderboard.ranking.base import Entry, View
from leaderboard.ranking.filtered import held_by
from tags import formats
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import suppression
from tags.exports import files, incremental, outcomes
from tags.formats import Format
from tags.models import Export
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import past_queries
from tags.store import days
from tags.store.catalogue import parse
from tags.store.lock import writing

# A file has these as they are. The export's page translates them.
_SHARED = [gettext_noop("rank"), gettext_noop("name"), gettext_noop("contribution")]
_OF_ROOMS = [*_SHARED, gettext_noop("entered_at"), gettext_noop("online")]
_OF_PERIODS = [*_SHARED, gettext_noop("first_gift_at")]

_Opener = Callable[[Query | None], AbstractContextManager[Board]]


class _Wanted(NamedTuple):
    title: str
    columns: list[str]
    opened: _Opener
    job: str
    arguments: dict[str, Any]


def _of_room(room: int, view: str) -> _Wanted:
    found, arguments = rooms.current(room), {"room": room, "view": view}
    title = _("Standings of %s") % found.key
    return _Wanted(
        title, _OF_ROOMS, lambda q: boards.opened(found, View(view), q), "room-export", arguments
    )


def _of_period(period: str, on: str, host: str) -> _Wanted:
    scope = Scope.of(Ranks.GIVERS, Period(period), clean_day(on), host)
    title, arguments = f"{scope.title} {scope.code}", {"period": period, "on": on, "host": host}
    return _Wanted(
        title, _OF_PERIODS, lambda q: period_boards.opened(scope, q), "board-export", arguments
    )


def start(
    actor: Actor, room: Room, view: View, query: Query | None, format: Format, retake_url: str = ""
) -> Export:
    return _start(actor, _of_room(room.pk, view), query, format, retake_url)


def start_board(
    actor: Actor, scope: Scope, query: Query | None, format: Format, retake_url: str = ""
) -> Export:
    """Of givers."""
    wanted = _of_period(scope.period, str(scope.first_day or ""), scope.host)
    return _start(actor, wanted, query, format, retake_url)


def _start(
    actor: Actor, wanted: _Wanted, query: Query | None, format: Format, retake_url: str
) -> Export:
    """A large board is written by a job, and is that of the moment the job runs."""
    actor.require(Right.EXPORT)
    with wanted.opened(None) as board:
        size = board.count()
    with outcomes.attempt() as export:
        export.actor, export.via = actor.name, actor.via
        if query is not None:
            export.query, export.subjects = to_text(query), past_queries.subjects_of(query)
        export.title, export.retake_url = wanted.title[:255], retake_url
        export.format, export.columns, export.count = format.name, wanted.columns, size
        export.text_columns = ["name"]
        if size * (len(wanted.columns) + 1) <= format.cells_at_once:
            _write(export, wanted, lambda share: None)
            incremental.delivered(export)
        else:
            with writing():
                export.save()
                export.job = running.start(wanted.job, export=export.pk, **wanted.arguments)
                export.save(update_fields=["job"])
    users = None if export.job else export.count  # The job has yet to count them.
    details = {"format": format.name, "users": users, "text_columns": export.text_columns}
    audit.record(actor, "standings_exported", export=export.pk, **details)
    return export


def write_as_job(attempt: Attempt, export: int, room: int, view: str) -> None:
    _finish(attempt, export, _of_room(room, view))


def write_board_as_job(attempt: Attempt, export: int, period: str, on: str, host: str) -> None:
    _finish(attempt, export, _of_period(period, on, host))


def _finish(attempt: Attempt, export: int, wanted: _Wanted) -> None:
    taken = Export.objects.get(pk=export)
    _write(taken, wanted, attempt.progress)
    with writing():
        incremental.delivered(taken)
        attempt.finish({})


def _write(export: Export, wanted: _Wanted, progress: Progress) -> None:
    if export.lost:
        raise Conflict(export.lost)
    with wanted.opened(parse(export.query) if export.query else None) as board:
        batches, export.suppressed = _read(board)
    export.count = sum(map(len, batches))
    export.listed = False  # A job that runs again may find other standings.
    export.save()
    positions = [batch["position"].to_numpy() for batch in batches]
    header = ["user_id", *wanted.columns]
    with files.storing(export, Bitmap.of(np.concatenate([[], *positions])).chunks.items()) as out:
        format = formats.writable()[export.format]
        out.write(format.excel_mark)
        format.write(out, header, _cells(batches, header, progress))


def _read(board: Board) -> tuple[list[pa.RecordBatch], int]:
    """Into memory, so that the transaction ends before the slow work of writing begins.

    The suppressed are left out and counted. The others keep the ranks that the board gives them.
    """
    batches, ranked, left_out, suppressed = [], 0, 0, suppression.everyone()
    with closing(board.entries()) as scan:
        for entries in filter(None, scan):
            batch = _as_batch(entries, ranked + 1)
            ranked += len(entries)
            positions = batch["position"].to_numpy()
            left_out += int((held := held_by(suppressed, positions)).sum())
            batches.append(batch.filter(~held & (positions >= 0)))  # The others are erased.
    return batches, left_out


def _as_batch(entries: list[Entry], first_rank: int) -> pa.RecordBatch:
    columns = dict(zip(Entry._fields, zip(*entries, strict=True), strict=True))
    return pa.record_batch(
        columns
        | {
            "contribution": _amounts(columns["contribution"]),
            "rank": range(first_rank, first_rank + len(entries)),
            "online": ["yes" if entry.online else "no" for entry in entries],
        }
    )


def _amounts(given: tuple[int, ...]) -> pa.Array:
    """A sum over rooms may outgrow 64 bits."""
    return pa.array(given if max(given) < 2**63 else list(map(str, given)))


def _cells(
    batches: list[pa.RecordBatch], header: list[str], progress: Progress
) -> Iterator[list[pa.Array]]:
    done, count, zone = 0, sum(map(len, batches)), days.zone()
    for batch in filter(len, batches):
        yield [
            _local_times(batch, zone) if name.endswith("_at") else batch[name] for name in header
        ]
        done += len(batch)
        progress(done / count)


def _local_times(batch: pa.RecordBatch, zone: tzinfo) -> pa.Array:
    return pa.array(times.iso(at, zone) for at in batch["entered_at"].to_pylist())


def hosts_file(actor: Actor, scope: Scope, format: Format) -> bytes:
    """It names no user, so it is not kept."""
    actor.require(Right.EXPORT)
    with period_boards.opened(scope) as board:
        entries = [entry for some in board.entries() for entry in some]
    batches, out = [_as_batch(entries, 1)] if entries else [], BytesIO()
    out.write(format.excel_mark)
    cells = _cells(
        batches, ["user_id", "rank", "contribution", "first_gift_at"], lambda share: None
    )
    format.write(out, ["host", "rank", "contribution", "first_gift_at"], cells)
    return out.getvalue()
