"""An erased user's occurrences go, with their keys and texts, wherever they were kept."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.db import connection

from tags.catalogue import targets
from tags.erasure import requests
from tags.events.recording import Occurrence
from tags.history import undo
from tags.models import Event, KeyPlace
from tags.store import folding, ids, upkeep
from tests.helpers import ADMIN, bitsift, who
from tests.tags.events.writes import load, send
from tests.tags.store import stored


def row(user, key, note, day=1):
    return Occurrence(user, datetime(2024, 3, day, tzinfo=UTC), key, {"note": note})


@pytest.mark.parametrize("user", ["7", "ann"])
@pytest.mark.parametrize("restored", [False, True])
def test_nothing_of_them_stays(user, restored, tmp_path):
    changes = [
        load("buy", row(user, "zq-1", "zq-first"), row(user, None, "zq-2"), row("1", "k", "x")),
        load("buy", row(user, "zq-1", "zq-moved", 2), row("1", "k", "y")),
    ]
    send("buy", row(user, "zq-3", "zq-folded"))
    folding.fold()
    send("gone", row(user, "zq-4", "zq-deleted"))
    targets.delete(ADMIN, Event.objects.get(key="gone"))
    send("buy", row(user, "zq-5", "zq-tail"), row("1", "t", "z"))
    if restored:
        bitsift("backup", tmp_path / "b.bak")
        upkeep.empty()
        bitsift("restore", tmp_path / "b.bak")
    position = ids.locate(user)
    assert "zq-tail" in stored.all_rows() and who("times(buy) = 4") == [user]

    requests.erase(ADMIN, [user])
    assert "zq-" not in stored.all_rows() + stored.all_but_blobs()
    assert position not in {each.place % 2**42 for each in KeyPlace.objects.all()}
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        assert not [
            p for p in database.parent.glob(f"{database.name}*") if b"zq-" in p.read_bytes()
        ]
    undo.undo(ADMIN, changes[1].change)
    send("buy", row("2", "t", "z"))
    assert who("did(buy)") == ["1", "2"] and who("did(buy[note = x]) AND times(buy) = 1") == ["1"]
