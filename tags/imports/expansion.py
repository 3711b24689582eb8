"""How much a compressed file may turn into."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from django.utils.translation import gettext as _

from config.errors import TooLarge, quoted
from tags.imports import trial

# Each is so many times the file's size, or the floor if that is more.
MAX_EXPANSION, EXPANSION_FLOOR = 100, 64 << 20
MAX_IN_MEMORY, MEMORY_FLOOR = 200, 1 << 30
_UNCAUGHT = 1  # Python's exit status after a panic in Calamine.


def unpacked_limit(path: Path) -> int:
    return max(EXPANSION_FLOOR, MAX_EXPANSION * path.stat().st_size)


def check_workbook(path: Path) -> None:
    """Refuse one that this process could not safely load. Damage is for its reader to report."""
    if _declared_size(path) > unpacked_limit(path):
        cause = _("The workbook unpacks to over %s times its size. Save its sheet as CSV.")
        raise TooLarge(cause % MAX_EXPANSION)
    limit = max(MEMORY_FLOOR, MAX_IN_MEMORY * path.stat().st_size)
    command = [sys.executable, "-P", trial.__file__, str(path), str(limit)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode in (0, _UNCAUGHT):
        return
    details = {"limit": f"{limit >> 20:,}"}
    if sheets := done.stdout.splitlines():
        details["sheet"] = quoted(json.loads(sheets[-1]))
        cause = _(
            "The sheet %(sheet)s takes over %(limit)s MiB to read. Delete any stray cells far below"
            " or beside its table, or save it as CSV."
        )
    else:
        cause = _("The workbook takes over %(limit)s MiB to read. Save its sheet as CSV.")
    raise TooLarge(cause % details)


def _declared_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return 0
