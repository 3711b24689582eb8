"""Taking erased users out of every room, finalised or not."""

from collections import defaultdict
from collections.abc import Sequence

from config.database import Row, execute_in
from leaderboard.ledger import Ledger
from leaderboard.models import Room


def erase(user_ids: Sequence[str]) -> list[str]:
    """Call while `writing`. Returns the hash tags of their rooms' keys in Redis."""
    by_room = defaultdict(list)
    for room, user_id in _standings(user_ids):
        by_room[room].append(user_id)
    rooms = Room.objects.in_bulk(by_room)
    for pk, viewers in by_room.items():
        Ledger(rooms[pk], viewers).erase(viewers)
    return [f"room:{pk}" for pk in rooms]


def in_any_room(user_ids: Sequence[str]) -> list[str]:
    return [user_id for _room, user_id in _standings(user_ids)]


def _standings(user_ids: Sequence[str]) -> list[Row]:
    # Naming every room lets the index on room and user serve.
    return execute_in(
        "SELECT room_id, user_id FROM leaderboard_standing"
        " WHERE room_id IN (SELECT id FROM leaderboard_room) AND user_id IN ({})",
        user_ids,
    )
