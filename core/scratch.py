"""Scratch space. It is in the data folder, since the system's may be small or shared."""

import os
import shutil
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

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


class Spill:
    """Appends blocks of bytes to a temporary file, and reads them back. Threads may share it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()

    @classmethod
    def lasting(cls) -> "Spill":
        """In a file without a name, which lasts for as long as anything refers to this."""
        spill = cls(file := TemporaryFile(dir=settings.DATA_DIR))  # noqa: SIM115
        weakref.finalize(spill, file.close)
        return spill

    def put(self, data: bytes | memoryview) -> int:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
        return offset

    def get(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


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
