"""Why a request has the wrong shape, in the language of whoever sent it."""

from typing import Any

from django.conf import settings
from django.utils.translation import get_language
from django.utils.translation import gettext as _


def reason(error: dict[str, Any]) -> str:
    """Pydantic speaks only English, so other languages word its error by type."""
    if error["type"] == "value_error" or get_language() == settings.LANGUAGE_CODE:
        return error["msg"].removeprefix("Value error, ")
    wording = {
        "missing": _("This is required."),
        "extra_forbidden": _("There is no such field. Check its spelling."),
        "string": _("This must be a string."),
        "int": _("This must be a whole number."),
        "bool": _("This must be true or false."),
        "list": _("This must be an array."),
        "date": _("Write a day as in 2024-03-01."),
        "greater_than_equal": _("This must be at least %(ge)s."),
        "less_than_equal": _("This must be at most %(le)s."),
        **dict.fromkeys(["float", "decimal", "finite"], _("This must be a number.")),
        **dict.fromkeys(["dict", "model"], _("This must be an object.")),
        **dict.fromkeys(["enum", "literal"], _("This must be one of: %(expected)s.")),
    }
    # A type such as `int_parsing` or `int_from_float` starts with what was expected.
    if said := wording.get(error["type"]) or wording.get(error["type"].partition("_")[0]):
        details = error.get("ctx", {})
        expected = details.get("expected", "").replace("' or '", "', '")
        return said % {**details, "expected": expected}
    return _("This is not valid (%s).") % error["msg"]
