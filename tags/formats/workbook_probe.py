"""Loads each sheet of a workbook under a memory cap: `workbook_probe.py BYTES < FILE`.

Calamine holds a sheet as the whole rectangle around its cells, and aborts its process when memory
runs out. So this runs in a process of its own, and loads nothing of Bitsift's, to start quickly.
It prints each sheet's name before loading it.
"""

import io
import json
import sys
from contextlib import suppress

from python_calamine import CalamineWorkbook

TOO_LARGE = 3
_CELL_BYTES = 32


def fits(limit: int) -> bool:
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    for name in book.sheet_names:
        print(json.dumps(name), flush=True)
        # Any other fault, a panic included, is reported if the import comes to read this sheet.
        with suppress(BaseException):
            sheet = book.get_sheet_by_name(name)
            if sheet.height * sheet.width * _CELL_BYTES > limit:  # Where the system has no cap.
                return False
            del sheet
    return True


def _cap(limit: int) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # A lower cap is in force, or the system has none.
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


if __name__ == "__main__":
    _cap(int(sys.argv[1]))
    with suppress(Exception):
        sys.exit(0 if fits(int(sys.argv[1])) else TOO_LARGE)
