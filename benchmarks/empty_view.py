"""The `bitsift` command with one more route, which does nothing: the least that a request costs.

A `Site` that is given `COMMAND` answers `{}` at `ROUTE` of the API, to any method.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

import django
from django.http import HttpRequest, HttpResponse
from django.urls import path

ROUTE = "/empty"
COMMAND = [
    sys.executable,
    "-c",
    f"import sys; sys.path[0] = {str(Path(__file__).resolve().parent.parent)!r};"
    " from benchmarks.empty_view import main; main()",
]


def empty(request: HttpRequest) -> HttpResponse:
    return HttpResponse(b"{}", content_type="application/json")


def main() -> None:
    os.environ.update(DJANGO_SETTINGS_MODULE="config.settings", OPENBLAS_NUM_THREADS="1")
    django.setup()
    import_module("config.urls").urlpatterns.insert(0, path(f"api/v1{ROUTE}", empty))
    import_module("config.cli").main()
