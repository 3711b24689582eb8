"""Consecutive, scattered and text IDs together give what plain sets give, with undo and erasure."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.database import execute
from tags.bitmaps.bits import SPAN
from tags.catalogue import suppression, tagging
from tags.erasure import requests
from tags.formats.table import Table
from tags.history import undo
from tags.imports import importing
from tags.imports.options import Options
from tags.models import Tag
from tags.query import tree
from tags.segments import audiences, id_pages
from tags.store import id_ranges, upkeep
from tests.helpers import ADMIN, bitsift, tag

RUNS = [[str(number * SPAN + offset) for offset in range(4)] for number in (0, 3, 4, 70, 4095)]
USERS = [*(user_id for run in RUNS for user_id in run), "ann", "0071", str(2**32)]

user_lists = st.lists(st.sampled_from(USERS), min_size=1, max_size=5, unique=True)
steps = st.tuples(
    st.sampled_from(
        ["tag", "tag", "import", "import", "import erased", "opt out", "erase", "undo"]
    ),
    user_lists | user_lists | st.sampled_from(RUNS),
)


class Model:
    def __init__(self):
        self.changes = {}  # The tag and the users of each that stands, by number.
        self.erased, self.erased_opt_outs, self.suppressed_again = set(), set(), set()
        self.returned = {}  # By change.

    def members(self, *names):
        return set().union(*(users for name, users in self.changes.values() if name in names))

    @property
    def opted_out(self):
        return self.members("optout") | self.suppressed_again

    def write(self, change, name, users):
        self.changes[change], self.returned[change] = (name, users), users & self.erased
        self.suppressed_again |= users & self.erased_opt_outs
        self.erased -= users
        self.erased_opt_outs -= users

    def erase(self, users):
        self.erased_opt_outs |= users & self.opted_out
        self.erased |= users
        self.suppressed_again -= users
        self.changes = {at: (name, held - users) for at, (name, held) in self.changes.items()}
        self.returned = {at: back - users for at, back in self.returned.items()}

    def undoable(self):
        """Undoing a return has rules of its own, and tests of its own."""
        return [
            at for at, (_name, users) in self.changes.items() if users and not self.returned[at]
        ]


def imported(user_ids, allow_erased):
    data = pa.table({"id": user_ids})
    options = Options(tag="t", allow_erased=allow_erased)
    foreseen = importing.preview(Table.from_arrow(data.schema, data.to_batches), options).outcome
    with importing.applying(
        Table.from_arrow(data.schema, data.to_batches), options, ADMIN
    ) as report:
        assert (foreseen.new_users, foreseen.erased) == (
            report.outcome.new_users,
            report.outcome.erased,
        )
    return report.outcome.change


def take(model, kind, user_ids):
    users = set(user_ids)
    if kind == "erase":
        requests.erase(ADMIN, user_ids)
        model.erase(users)
    elif kind == "undo":
        if undoable := model.undoable():
            undo.undo(ADMIN, change := undoable[len(users) % len(undoable)])
            del model.changes[change]
    elif kind == "import":
        model.write(imported(user_ids, False), "t", users - model.erased)
    elif kind == "import erased":
        model.write(imported(user_ids, True), "t", users)
    else:
        name = "t" if kind == "tag" else "optout"
        model.write(tagging.edit_members(ADMIN, name, user_ids).change, name, users)


@pytest.mark.parametrize("most_sparse", [0, 1])
@settings(max_examples=15)
@given(history=st.lists(steps, min_size=6, max_size=14))
def test_every_id_is_one_user_wherever_it_is_stored(store, monkeypatch, most_sparse, history):
    monkeypatch.setattr(id_ranges, "DENSE", 4)
    monkeypatch.setattr(id_ranges, "MOST_SPARSE", most_sparse)
    upkeep.empty()
    for table in ("identifier", "idrange", "chunk", "blob"):
        execute(f"DELETE FROM tags_{table}")
    tag("t"), tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(key="optout"), True)
    model = Model()
    for step in history:
        take(model, *step)
        everyone = model.members("t", "optout")
        for query, expected in [
            (tree.Everyone(), everyone),
            (tree.HasTag("t"), model.members("t")),
            (tree.HasTag("optout"), model.opted_out & everyone),
        ]:
            assert sorted(id_pages.page(query, 100).ids) == sorted(expected)
            assert audiences.check(query, USERS) == [user_id in expected for user_id in USERS]
    bitsift("verify")
