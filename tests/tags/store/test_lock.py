import pytest

from core.database import reading
from tags import changes
from tags.store import blobs
from tags.store.lock import writing
from tags.store.writer import Writer
from tests.helpers import ADMIN


@pytest.mark.parametrize(
    "write",
    [lambda: changes.record(ADMIN, "demo"), lambda: blobs.sweep([]), lambda: Writer().write([])],
    ids=["record", "sweep", "write"],
)
def test_a_write_without_the_lock_is_a_fault(store, write):
    with writing():
        write()
    with pytest.raises(RuntimeError, match="inside `writing`"):
        write()


def test_writing_cannot_begin_inside_reading_but_may_enclose_it(store):
    with pytest.raises(RuntimeError, match="inside `reading`"), reading(), writing():
        pass
    with writing(), reading(), writing():
        assert changes.record(ADMIN, "demo").pk
