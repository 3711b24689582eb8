"""Checking each room's figures against its standings, and those against its gifts."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from config.database import execute, reading
from config.errors import quoted
from leaderboard.models import ONLINE, UNLISTED, Room, Standing
from leaderboard.viewers import CHECKSUM_MODULUS, mark


def faults() -> Iterator[str]:
    for pk, key in list(Room.objects.values_list("pk", "key")):
        with reading():
            sound = all(_figures_agree(r) and _gifts_agree(r) for r in Room.objects.filter(pk=pk))
        if not sound:
            yield _("The room %s: its figures, standings and gifts disagree.") % quoted(key)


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
