from urllib.parse import urlencode

from django.urls import reverse

from tags.models import Segment


def builder_url(query: str, segment: Segment | None = None) -> str:
    """With `segment`, the builder is editing it."""
    given = {"q": query, "segment": segment and segment.edition}
    parameters = {name: value for name, value in given.items() if value}
    return reverse("builder") + (f"?{urlencode(parameters)}" if parameters else "")
