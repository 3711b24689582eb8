import pytest

from leaderboard import rooms, times
from leaderboard.views import board
from tests.leaderboard.helpers import START, enter, gift, send


@pytest.fixture(autouse=True)
def _no_shared_drawings(monkeypatch):
    board.forget_drawings()
    monkeypatch.setattr(board, "SHARED_SECONDS", 0)
    monkeypatch.setattr(board, "monotonic", lambda: 0)


@pytest.fixture
def clock(monkeypatch):
    """Call it with the seconds since the start that it should now be."""

    def set_to(seconds):
        monkeypatch.setattr(times, "now", lambda: START + int(seconds * 1000))

    set_to(0)
    return set_to


@pytest.fixture
def room(store):
    """ann 30, bob 20, cy 10 and dee 0."""
    send(
        gift("a", "ann", 30, name="Ann A."),
        gift("b1", "bob", 15),
        gift("b2", "bob", 5),
        gift("c", "cy", 10),
        enter("dee"),
    )
    return rooms.named("r")
