"""What every kind of connection can do, and how its failures are worded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from connections.vault import Secrets
from core.errors import Refusal

SECONDS_TO_CONNECT, SECONDS_TO_ANSWER = 10, 30
_SECRET_PARAMETER = re.compile("pass|pwd|secret|token|key$", re.IGNORECASE)
# By what libraries and servers say, in this order.
_CAUSES = {
    r"certificate|\bssl|\btls": gettext_lazy("Its certificate or its encryption was not accepted."),
    r"password|authenticat|\(1045|role .* not exist|Signature|InvalidAccessKey|WRONGPASS": (
        gettext_lazy("It refused the user name or the password.")
    ),
    r"read.?only": gettext_lazy("Permission is lacking: it may only be read."),
    r"permission|denied|not authorized|forbidden|NOPERM": gettext_lazy("Permission was denied."),
    r"timed? ?out": gettext_lazy("It did not answer in time."),
    r"refused|unreachable|(could not|unable to|can't) connect": (
        gettext_lazy("Nothing answers at that address and port.")
    ),
}


class Failure(Refusal):
    """Of another system, so it may pass."""

    status = 502

    def __init__(self, message: str, *, in_doubt: bool = False, wait: float = 0) -> None:
        super().__init__(message)
        self.in_doubt = in_doubt  # What was being sent may have arrived.
        self.wait = wait  # The seconds that it asked to be left alone for.


class System:
    """Making one only reads its URL."""

    errors: ClassVar[tuple[type[Exception], ...]] = (OSError,)

    def __init__(self, secrets: Secrets) -> None:
        self.secrets, self.url = secrets, urlsplit(secrets.url)
        self.parameters = dict(parse_qsl(self.url.query.replace("+", "%2B")))
        self.host, self.port = self.url.hostname or "", self.url.port

    @property
    def address(self) -> str:
        """Without any secret."""
        return f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path}"

    @property
    def is_local(self) -> bool:
        """Whether it reaches this machine's files, which only someone at its shell may allow."""
        return not self.host

    def check(self) -> None:
        """Refuse a URL that cannot work, without connecting."""

    def test(self) -> None:
        raise NotImplementedError

    def allow_parameters(self, *names: str) -> None:
        if self.parameters.keys() - {*names}:
            raise Refusal(
                _("After “?”, this kind of URL takes only: %s.") % (", ".join(names) or "–")
            )

    @contextmanager
    def failing(self, *, in_doubt: bool = False) -> Iterator[None]:
        """Turns a library's errors into a `Failure` that names the cause and holds no secret."""
        try:
            yield
        except self.errors as error:
            said = " ".join(str(getattr(error, "orig", None) or error).split())
            said = self._without_secrets(said or type(error).__name__)[:500]
            found = (why for signs, why in _CAUSES.items() if re.search(signs, said, re.IGNORECASE))
            cause = " ".join([_("%s failed.") % self.address, *map(str, list(found)[:1])])
            raise Failure(f"{cause} ({said})", in_doubt=in_doubt) from None

    def _without_secrets(self, text: str) -> str:
        named = (value for name, value in self.parameters.items() if _SECRET_PARAMETER.search(name))
        password = self.url.password or ""
        for secret in filter(None, (self.secrets.url, password, unquote(password), *named)):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "…", text)
        return text


class Listed(NamedTuple):
    name: str  # From the connection's folder on, with slashes.
    stamp: str
    modified: float


class Files(System):
    """A folder. Names have passed `paths.clean`."""

    def list(self, folder: str) -> list[Listed]:
        """The files right in it. There are none in one that is missing."""
        raise NotImplementedError

    def fetch(self, name: str, to: Path) -> None:
        raise NotImplementedError

    def publish(self, file: Path, name: str) -> None:
        """It appears whole or not at all."""
        raise NotImplementedError

    def test(self) -> None:
        self.list("")
