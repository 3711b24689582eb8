"""The `bitsift` command, which is also `manage.py`."""

import gc
import io
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    gc.set_threshold(50_000)  # Loading the libraries alone would set off hundreds of collections.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Whatever the locale, as names and IDs need it.
        sys.stdout.reconfigure(encoding="utf-8")
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    try:
        # Django postpones a fault in the settings until they are used, then shows a traceback.
        import config.settings  # noqa: F401
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Bitsift cannot start: {error}")
    execute_from_command_line(["bitsift", *sys.argv[1:]])
