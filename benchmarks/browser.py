"""The pages, as a signed-in admin's browser asks for them."""

import html
import re
import urllib.parse
import urllib.request
from collections.abc import Callable

from tests.site import Site

_TOKEN = "csrfmiddlewaretoken"


class Browser:
    def __init__(self, site: Site) -> None:
        self._url = site.url
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        token = {_TOKEN: _field(self._visit("/sign-in/"), _TOKEN)}
        self._visit("/sign-in/", username="admin", password=site.password, **token)

    def builder_edit(self, query: str, edit: str) -> Callable[[], int]:
        """Opens the builder. Each call then makes the edit to that query, and gives its count."""
        page = self._visit(f"/builder/?{urllib.parse.urlencode({'q': query})}")
        form = {_TOKEN: _field(page, _TOKEN), "outline": _field(page, "outline"), "edit": edit}
        return lambda: int(_field(self._visit("/builder/", **form), "users"))

    def _visit(self, path: str, **form: str) -> str:
        data = urllib.parse.urlencode(form).encode() if form else None
        headers = {"HX-Request": "true"} if "outline" in form else {}
        request = urllib.request.Request(self._url + path, data, headers)
        return self._opener.open(request).read().decode()


def _field(page: str, name: str) -> str:
    return html.unescape(re.findall(f'name="{name}" value="(.*?)"', page)[0])
