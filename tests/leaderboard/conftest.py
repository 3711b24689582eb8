import pytest

from leaderboard import rooms, times
from leaderboard.across import boards as period_boards
from leaderboard.views import drawings
from tests.leaderboard.across import gave
from tests.leaderboard.helpers import START, enter, gift, send


@pytest.fixture(autouse=True)
def _no_shared_drawings(monkeypatch):
    drawings.forget()
    monkeypatch.setattr(drawings, "SHARED_SECONDS", 0)
    monkeypatch.setattr(drawings, "monotonic", lambda: 0)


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


@pytest.fixture
def shanghai(store, settings):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"


@pytest.fixture
def week(shanghai):
    """From 4 March 2024: ann 70, bob 50 and cy 5. The week before: bob 9 and ann 1."""
    send(gave(1, "ann", 30, name="Émile"), gave(2, "bob", 50), room="tue", host="mei")
    later = "2024-03-06T09:00:00"
    send(gave(1, "ann", 40, later), gave(2, "cy", 5, later), room="wed", host="lan")
    before = "2024-03-03T23:59:59.999"
    send(gave(1, "bob", 9, before), gave(2, "ann", 1, before), room="sun", host="mei")


@pytest.fixture(params=["in memory", "stored"])
def tallied(request, monkeypatch):
    """A small board is added up at each read, and a larger one is stored."""
    if request.param == "stored":
        monkeypatch.setattr(period_boards, "MOST_PENDING", 0)
