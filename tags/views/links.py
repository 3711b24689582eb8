from urllib.parse import urlencode

from django.urls import reverse


def builder_url(query: str, segment: int | None = None) -> str:
    """With `segment`, the builder is editing it."""
    parameters = {name: value for name, value in {"q": query, "segment": segment}.items() if value}
    return reverse("builder") + (f"?{urlencode(parameters)}" if parameters else "")
