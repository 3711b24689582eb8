import pytest

from tags import verifying
from tests.tags.store import stored


@pytest.fixture(autouse=True)
def sound_afterwards(store):
    yield
    stored.assert_sound()
    assert list(verifying.faults()) == []
