import pytest

from tests.helpers import tag
from tests.leaderboard.helpers import gift, order, send
from tests.tags.scattered import mixed


@pytest.mark.parametrize("every", [2, 40])
def test_a_filter_finds_viewers_wherever_their_ids_are_kept(store, every):
    viewers = [*mixed(), "3000000001"]  # The last is first seen in the room.
    send(*(gift(f"g{n}", user, n + 1) for n, user in enumerate(viewers)))
    tag("chosen", *viewers[::-every])
    assert order(query="chosen") == viewers[::-every]
