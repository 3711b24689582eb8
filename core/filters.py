"""Template filters and tags that every page has."""

from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import intcomma
from django.forms import BoundField
from django.urls import reverse
from django.utils.html import format_html

register = template.Library()


@register.filter
def number(value: int) -> str:
    return intcomma(value)


@register.filter
def share(part: int, whole: int) -> str:
    """A percentage that shows 0 only for nobody and 100 only for everybody."""
    if not part or not whole:
        return "0%"
    if part == whole:
        return "100%"
    percent = 100 * part / whole
    return "<0.1%" if percent < 0.1 else ">99.9%" if percent > 99.9 else f"{percent:.1f}%"


@register.inclusion_tag("partials/field.html")
def field(field: BoundField, label: str = "", help: str = "", **attrs: Any) -> dict[str, Any]:
    """A form's field with its errors: `{% field form.name _("Name") maxlength=255 %}`.

    Other arguments go on the input, `hx_get` as `hx-get`, unless they are empty.
    """
    field.label, field.help_text = label or field.label, help or field.help_text
    field.field.widget.attrs |= {k.replace("_", "-"): v for k, v in attrs.items() if v != ""}
    return {"field": field}


@register.simple_tag(takes_context=True)
def menu_entry(context: template.RequestContext, name: str, label: str) -> str:
    """It is the current one on its own page, those below it, and those of its `section`."""
    path, url = context.get("section") or context.request.path, reverse(name)
    within = path == url if url == reverse("home") else path.startswith(url)
    current = format_html(' aria-current="{}"', "page") if within else ""
    return format_html('<li><a href="{}"{}>{}</a></li>', url, current, label)
