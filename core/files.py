"""Writing files that survive a power cut whole, and that leave nothing behind if cut short."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_PARTIAL = f".{'[0-9a-f]' * 16}.partial"


def sync(descriptor: int) -> None:
    """Returns once the file is on the disk. On macOS, fsync stops at the drive's cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # Network file systems have only fsync.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """The file appears whole or not at all.

    On Linux it has no name until it is whole, so a killed process leaves nothing. Elsewhere what
    is left goes with the next write to that folder.
    """
    _remove_abandoned(path.parent)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    unnamed = unnamed_file(path.parent, mode)
    try:
        with open(unnamed or partial, "wb", opener=lambda at, how: os.open(at, how, mode)) as out:
            with suppress(OSError):  # Where nobody can lock it, nobody removes it.
                _lock(out)
            yield out
            out.flush()
            sync(out.fileno())
            if unnamed:  # With a descriptor, Python calls linkat, which can follow the link.
                os.link(f"/proc/self/fd/{unnamed}", partial, src_dir_fd=unnamed)
            if sys.platform == "win32":
                out.close()
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def unnamed_file(folder: Path, mode: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError):  # Not every file system can.
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _lock(file: BinaryIO) -> None:
    """Marks it as in use until it is closed. Windows removes no open file anyway."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned(folder: Path) -> None:
    for partial in folder.glob(_PARTIAL):
        with suppress(OSError):
            if partial.stat().st_size:  # An empty one may be about to be locked.
                with partial.open("rb+") as file:
                    _lock(file)
                partial.unlink()


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
