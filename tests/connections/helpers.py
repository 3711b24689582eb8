import pytest
from django.core.management import CommandError

from connections import tasks
from tags.catalogue import tagging
from tests.helpers import ADMIN, bitsift


def run(*names):
    """The counts of the last one that is named, without those that are 0."""
    bitsift("run", *names)
    last = tasks.named(next(name for name in reversed(names) if name[0] != "-")).last_run
    return {name: count for name, count in last.counts.items() if count}


def stops(*names):
    with pytest.raises(CommandError) as stop:
        bitsift("run", *names)
    return str(stop.value)


def untag(name, *user_ids):
    tagging.edit_members(ADMIN, name, remove=list(map(str, user_ids)))


def lines(path):
    return path.read_text().splitlines()
