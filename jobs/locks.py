"""Lock files, which show that a process has died: the system then releases its locks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout


@contextmanager
def held(name: str, *abandoning: type[Exception]) -> Iterator[None]:
    """Waits for any other holder. The file stays if this process is killed, or at those errors."""
    with ExitStack() as afterwards:
        afterwards.callback(remove, name)
        try:
            with FileLock(_path(name)):
                yield
        except abandoning:
            afterwards.pop_all()
            raise


def is_held(name: str) -> bool:
    if not _path(name).exists():
        return False
    try:
        with FileLock(_path(name), blocking=False):
            return False
    except Timeout:
        return True


def is_abandoned(name: str) -> bool:
    return _path(name).exists() and not is_held(name)


def remove(name: str) -> None:
    with suppress(OSError):
        _path(name).unlink()


def _path(name: str) -> Path:
    return settings.DATA_DIR / "locks" / name
