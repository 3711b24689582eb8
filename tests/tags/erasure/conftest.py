import pytest

from core import stored_data
from tests.tags.store import stored


@pytest.fixture(autouse=True)
def sound_afterwards(store):
    yield
    stored.assert_sound()
    assert list(stored_data.faults()) == []
