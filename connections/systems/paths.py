"""Names of files within a connection's folder."""

from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.store.ids import NOT_TEXT


def clean(path: str) -> str:
    steps = path.split("/")
    if {"", ".", ".."} & {*steps} or "\\" in path or NOT_TEXT.search(path) or len(path) > 500:
        cause = _("%s is no file's name within the connection's folder. Write one like out/a.csv.")
        raise Refusal(cause % quoted(path), field="path")
    if any(len(step.encode()) > 200 for step in steps):
        raise Refusal(_("The file's name is too long. Shorten it."), field="path")
    return path


def outside_data(path: Path) -> Path:
    """With its links followed."""
    if (real := path.resolve()).is_relative_to(settings.DATA_DIR.resolve()):
        raise Refusal(_("No connection may reach into Bitsift's data folder."))
    return real
