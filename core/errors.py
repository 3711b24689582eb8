"""Refusals: what is wrong and what to do, worded for whoever asked. Nothing was changed."""

from collections.abc import Iterable

from django.utils.translation import gettext as _
from django.utils.translation import pgettext


class Refusal(Exception):
    """A page shows it beside its form's `field`, if one is named."""

    status = 400
    field = ""

    def __init__(self, *args: object, field: str = "") -> None:
        super().__init__(*args)
        if field:
            self.field = field


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


def upload_too_large(limit: int) -> TooLarge:
    cause = _("An upload may have %s MB. Gzip or split the file, or use `bitsift import`.")
    return TooLarge(cause % f"{limit >> 20:,}")


def listing(items: Iterable[str]) -> str:
    return pgettext("between the items of a list", ", ").join(items)


def quoted(text: str) -> str:
    """Users' text as a message shows it: short, on one line, with hidden characters spelled out."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:80])
    return f"“{shown}{'…' if len(text) > 80 else ''}”"
