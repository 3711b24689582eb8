"""Template filters that every page has, and that know of tags."""

from django import template

from tags.history import lineage
from tags.segments import wording

register = template.Library()
# Pages show a stored query as `segment|query_of:can.private`.
register.filter(wording.query_of)
register.filter(wording.is_spelled_out)
register.filter(wording.usable_query)
register.filter(lineage.writers)
