"""Scratch folders. They are in the data folder, since the system's may be small or shared."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from filelock import FileLock, Timeout

_PREFIX, _LOCK = "bitsift-scratch-", ".in-use"
SECONDS_TO_LOCK = 60
_SECONDS_TO_UPLOAD = 3600  # From a spooled file's last byte until its request has ended.


@contextmanager
def folder() -> Iterator[Path]:
    with TemporaryDirectory(dir=settings.DATA_DIR, prefix=_PREFIX) as path:  # noqa: SIM117
        with FileLock(Path(path, _LOCK)):
            yield Path(path)


def tidy() -> None:
    """Remove those that a killed process left, and the uploads that Django was spooling in one."""
    for path in settings.DATA_DIR.glob("tmp*.upload*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _SECONDS_TO_UPLOAD:
                path.unlink()
    for path in settings.DATA_DIR.glob(f"{_PREFIX}*"):
        with suppress(Timeout, FileNotFoundError):
            if path.stat().st_mtime < time.time() - SECONDS_TO_LOCK:
                FileLock(path / _LOCK).acquire(blocking=False).lock.release()
                shutil.rmtree(path, ignore_errors=True)
