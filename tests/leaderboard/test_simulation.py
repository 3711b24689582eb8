import pytest
from django.core.management import CommandError
from django_tasks_db.models import DBTaskResult

from dashboard.demo import install
from leaderboard import playing, rooms, simulation, times
from leaderboard.models import Gift, Room
from tests.helpers import bitsift, count
from tests.leaderboard.helpers import order

pytestmark = pytest.mark.usefixtures("store")


def test_callbacks_come_late_and_twice_however_the_seconds_are_cut():
    broadcast = simulation.Broadcast(["a", "b", "c"], 30, "seed")
    whole = broadcast.delivered(100, 119)
    parts = [event for second in range(100, 120) for event in broadcast.delivered(second, second)]
    assert sorted(map(str, whole)) == sorted(map(str, parts))
    assert {event["type"] for event in whole} == {"enter", "leave", "gift", "refund"}
    assert len(set(map(str, whole))) < len(whole)
    assert any(event.get("at", "z") < times.iso(100_000) for event in whole)


def test_the_command_plays_a_new_room_and_can_go_on():
    for _ in range(2):
        said = bitsift("simulate", "show", "--viewers", 20, "--seconds", 10, "--fast")
        assert said.endswith("Rejected: 0.\n")
    assert len(order("all", room="show")) == count("ALL") == 20
    assert rooms.named("show").total > 0


@pytest.mark.parametrize(
    ("arguments", "said"), [(["r"], "real events"), (["x", "--viewers", 0], "--viewers")]
)
def test_the_command_refuses(room, arguments, said):
    with pytest.raises(CommandError, match=said):
        bitsift("simulate", *arguments, "--fast")
    assert (Room.objects.count(), Gift.objects.count()) == (1, 4)


@pytest.mark.parametrize("users", [1, 2000])
def test_the_demo_has_a_room_of_its_own_users(users):
    bitsift("demo", "--users", users)
    assert order("all", room=install.KEY)
    assert count("ALL") == users


def next_second():
    """Do what the worker would, and say whether there was anything to do."""
    waiting = list(DBTaskResult.objects.all())
    DBTaskResult.objects.all().delete()
    for task in waiting:
        playing.play.call(*task.args_kwargs["args"])
    return len(waiting)


def test_playing_is_one_short_task_at_a_time_until_it_is_stopped(admin, clock):
    url = simulation.create_room("show", ["a", "b"]).get_absolute_url()
    for _ in range(2):
        admin.post(f"{url}play/")
    assert "data-playing" in admin.get(url).text
    for second in range(5):
        clock(second)
        assert next_second() == 1
    gifts = Gift.objects.count()
    assert gifts > 0
    admin.post(f"{url}play/", {"stop": "1"})
    assert [next_second(), next_second(), Gift.objects.count()] == [1, 0, gifts]


def test_playing_ends_by_itself(clock):
    playing.start(simulation.create_room("show", ["a"]))
    clock(playing.MINUTES * 60)
    assert [next_second(), next_second(), Gift.objects.count()] == [1, 0, 0]


def test_a_real_room_cannot_be_played(admin, room):
    assert admin.post(f"{room.get_absolute_url()}play/").status_code == 400
    assert next_second() == 0
