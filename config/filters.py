"""Template filters that every page has."""

from django import template
from django.contrib.humanize.templatetags.humanize import intcomma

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
