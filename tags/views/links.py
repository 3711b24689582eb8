"""The addresses that many pages link to."""

from django.urls import reverse

from tags.models import Export, Segment


def builder_url(query: str, segment: Segment | None = None, **more: str) -> str:
    """With `segment`, the builder is editing it."""
    given = {"q": query, "segment": segment and segment.edition}
    return reverse("builder", query={name: value for name, value in given.items() if value} | more)


def export_url(export: Export) -> str:
    """Its page, which starts the download once the file is ready."""
    return reverse("export", args=[export.pk]) + "#start"
