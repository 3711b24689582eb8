"""Rooms as a kind of stored data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import Row, execute, execute_in, reading
from core.errors import quoted
from core.stored_data import Erased, StoredData
from leaderboard import actions, hosts, ranking
from leaderboard.ledger import CHECKSUM_MODULUS, Ledger, mark
from leaderboard.models import ONLINE, UNLISTED, Gift, Room, Standing
from tags.store.lock import writing
from tags.store.upkeep import oldest_undoable


class Rooms(StoredData):
    backed_up = (Room, Standing, Gift)
    history = {
        "gift_refunded": gettext_lazy("Refunded the gift “%(gift)s” in the room “%(room)s”"),
        "viewer_hidden": gettext_lazy("Hid “%(user)s” in the room “%(room)s”"),
        "viewer_shown": gettext_lazy("Brought “%(user)s” back in the room “%(room)s”"),
        "room_finalised": gettext_lazy("Finalised the room “%(room)s”"),
        "room_reopened": gettext_lazy("Reopened the room “%(room)s”"),
        "room_timeout_set": gettext_lazy("Set the timeout of the room “%(room)s” to %(seconds)s s"),
        "room_timeout_off": gettext_lazy("Turned off the timeout of the room “%(room)s”"),
        "room_tagged": gettext_lazy("Tagged viewers of the room “%(room)s” “%(name)s”"),
        "room_host_set": gettext_lazy("Made “%(host)s” the host of the room “%(room)s”"),
        "room_host_removed": gettext_lazy("Removed the host of the room “%(room)s”"),
        "room_deleted": gettext_lazy("Deleted the room “%(room)s”"),
        "screen_shared": gettext_lazy("Made a big-screen link for the room “%(room)s”"),
        "screen_revoked": gettext_lazy("Revoked the big-screen link of the room “%(room)s”"),
    }
    reverts = {
        "room_host_set": hosts.revert,
        "room_host_removed": hosts.revert,
        "room_deleted": actions.bring_back,
    }

    def in_use(self) -> bool:
        return Room.with_deleted.exists()

    def expire(self) -> None:
        for room in Room.with_deleted.filter(deleted_at__lt=oldest_undoable() - timedelta(hours=1)):
            with writing():
                for table in ("gift", "standing"):
                    execute(f"DELETE FROM leaderboard_{table} WHERE room_id = %s", [room.pk])
                execute("DELETE FROM leaderboard_room WHERE id = %s", [room.pk])

    def faults(self) -> Iterator[str]:
        for pk, key in list(Room.objects.values_list("pk", "key")):
            with reading():
                sound = all(
                    _figures_agree(r) and _gifts_agree(r) for r in Room.objects.filter(pk=pk)
                )
            if not sound:
                yield _("The room %s: its figures, standings and gifts disagree.") % quoted(key)

    def empty(self) -> None:
        gone = [room.hash_tag for room in Room.with_deleted.all()]
        for table in ("gift", "standing", "room"):
            execute(f"DELETE FROM leaderboard_{table}")
        transaction.on_commit(lambda: ranking.forget(gone))

    def referring_to(self, ids: Sequence[str]) -> list[str]:
        return [user_id for _room, user_id in _standings(ids)]

    def erase(self, erased: Erased) -> None:
        """From every room, finalised, deleted or neither."""
        by_room = defaultdict(list)
        for room, user_id in _standings(erased.ids):
            by_room[room].append(user_id)
        for pk, room in Room.with_deleted.in_bulk(by_room).items():
            Ledger(room, by_room[pk]).erase(by_room[pk])
            erased.hash_tags.add(room.hash_tag)


def _standings(user_ids: Sequence[str]) -> list[Row]:
    # Naming every room lets the index on room and user serve.
    return execute_in(
        "SELECT room_id, user_id FROM leaderboard_standing"
        " WHERE room_id IN (SELECT id FROM leaderboard_room) AND user_id IN ({})",
        user_ids,
    )


def _figures_agree(room: Room) -> bool:
    listed = Standing.objects.filter(room=room, state__gt=UNLISTED)
    viewers = online = total = checksum = 0
    for row in listed.values_list("user_id", "contribution", "entered_at", "state").iterator():
        viewers, online = viewers + 1, online + (row[3] == ONLINE)
        total, checksum = total + row[1], (checksum + mark(*row)) % CHECKSUM_MODULUS
    return (viewers, online, total, checksum) == (
        room.viewers,
        room.online,
        room.total,
        room.checksum,
    )


def _gifts_agree(room: Room) -> bool:
    return not execute(
        "SELECT user_id FROM (SELECT user_id, contribution AS amount FROM leaderboard_standing"
        " WHERE room_id = %s UNION ALL SELECT user_id, -amount FROM leaderboard_gift"
        " WHERE room_id = %s AND NOT refunded) entries"
        " GROUP BY user_id HAVING SUM(amount) <> 0 LIMIT 1",
        [room.pk, room.pk],
    )
