"""The `bitsift` command, which is also `manage.py`."""

import atexit
import gc
import io
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    gc.set_threshold(50_000)  # Loading the libraries alone would set off hundreds of collections.
    atexit.register(gc.freeze)  # Nor need the last collection walk through them all.
    # numpy's BLAS, which Bitsift does not use, would start a spinning thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Whatever the locale, as names and IDs need it.
        sys.stdout.reconfigure(encoding="utf-8")
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    try:
        # Django postpones a fault in the settings until they are used, then shows a traceback.
        import config.settings  # noqa: F401
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Bitsift cannot start: {error}")
    execute_from_command_line(["bitsift", *sys.argv[1:]])
