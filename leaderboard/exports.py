"""Exporting standings: recorded, kept and downloaded like any other export."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core.errors import Conflict
from jobs import running
from jobs.running import Attempt, Progress
from leaderboard import boards, rooms, times
from leaderboard.models import ONLINE, Room
from leaderboard.ranking.base import View
from leaderboard.ranking.sql import SqlRanking, held_by
from tags import formats
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import suppression
from tags.exports import files, incremental, outcomes
from tags.formats import Format
from tags.models import Export
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences, past_queries
from tags.store.catalogue import parse
from tags.store.lock import writing

HEADER = ["user_id", "rank", "name", "contribution", "entered_at", "online"]


def start(
    actor: Actor, room: Room, view: View, query: Query | None, format: Format, retake_url: str = ""
) -> Export:
    """A large room is written by a job, and its standings are those of the moment the job runs."""
    actor.require(Right.EXPORT)
    with outcomes.attempt() as export:
        export.actor, export.via = actor.name, actor.via
        if query is not None:
            export.query, export.subjects = to_text(query), past_queries.subjects_of(query)
        export.title = (_("Standings of %s") % room.key)[:255]
        export.format, export.columns, export.count = format.name, HEADER[1:], view.size(room)
        export.text_columns = ["name"]
        export.retake_url = f"{retake_url.partition('?')[0]}?view={view}"
        if export.count * len(HEADER) <= format.cells_at_once:
            _write(export, room, view, lambda share: None)
            incremental.delivered(export)
        else:
            with writing():
                export.save()
                export.job = running.start("room-export", export=export.pk, room=room.pk, view=view)
                export.save(update_fields=["job"])
    users = None if export.job else export.count  # The job has yet to count them.
    details = {"format": format.name, "users": users, "text_columns": export.text_columns}
    audit.record(actor, "standings_exported", export=export.pk, **details)
    return export


def write_as_job(attempt: Attempt, export: int, room: int, view: str) -> None:
    taken = Export.objects.get(pk=export)
    _write(taken, rooms.current(room), View(view), attempt.progress)
    with writing():
        incremental.delivered(taken)
        attempt.finish({})


def _write(export: Export, room: Room, view: View, progress: Progress) -> None:
    if export.lost:
        raise Conflict(export.lost)
    standings, export.suppressed = _read(room, view, parse(export.query) if export.query else None)
    export.count = sum(map(len, standings))
    export.listed = False  # A job that runs again may find other standings.
    export.save()
    positions = [batch.field("position").to_numpy() for batch in standings]
    with files.storing(export, Bitmap.of(np.concatenate([[], *positions])).chunks.items()) as out:
        format = formats.writable()[export.format]
        out.write(format.excel_mark)
        format.write(out, HEADER, _cells(standings, export.count, progress))


def _read(room: Room, view: View, query: Query | None) -> tuple[list[pa.StructArray], int]:
    """Into memory, so that the transaction ends before the slow work of writing begins.

    The suppressed are left out and counted. The others keep the ranks that the board gives them.
    """
    columns = {"position": pa.int64(), "user_id": pa.string(), "name": pa.string()}
    columns |= dict.fromkeys(["contribution", "entered_at", "state"], pa.int64())
    standings, ranked = [], 0
    with boards.opened(room, view) as board:
        audience = None if query is None else audiences.members(query)
        suppressed = suppression.everyone()
        with closing(SqlRanking(board.room, view).scan(", ".join(columns))) as scan:
            for rows in scan:
                batch = pa.array(rows, pa.struct(columns))
                if audience is not None:
                    batch = batch.filter(held_by(audience, batch.field("position").to_numpy()))
                ranks = pa.array(range(ranked + 1, ranked + len(batch) + 1), pa.int64())
                ranked += len(batch)
                batch = pa.StructArray.from_arrays([*batch.flatten(), ranks], [*columns, "rank"])
                left_out = held_by(suppressed, batch.field("position").to_numpy())
                standings.append(batch.filter(~left_out))
    return standings, ranked - sum(map(len, standings))


def _cells(
    standings: list[pa.StructArray], count: int, progress: Progress
) -> Iterator[list[pa.Array]]:
    done = 0
    for batch in filter(len, standings):
        yield [
            batch.field("user_id"),
            batch.field("rank"),
            batch.field("name"),
            batch.field("contribution"),
            pa.array(map(times.iso, batch.field("entered_at").to_pylist())),
            pa.array("yes" if s == ONLINE else "no" for s in batch.field("state").to_pylist()),
        ]
        done += len(batch)
        progress(done / count)
