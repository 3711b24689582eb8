import json

import pytest
from django.core.management import CommandError

from tags.formats import text
from tags.models import Change
from tests.helpers import bitsift


@pytest.fixture
def load(store, tmp_path):
    """Import text or bytes through the command, and return its JSON report."""

    def run(content, *flags, name="users.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return json.loads(bitsift("import", path, "--json", *flags))

    return run


@pytest.fixture
def refused(load):
    """The message of an import that must be refused, and must change nothing."""

    def run(*arguments, **more):
        before = Change.objects.count()
        with pytest.raises(CommandError) as caught:
            load(*arguments, **more)
        assert Change.objects.count() == before
        return str(caught.value)

    return run


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Runs the test again with the file read a line or two at a time."""
    if request.param == "many blocks":
        monkeypatch.setattr(text, "BLOCK", 7)
