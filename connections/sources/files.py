"""The files that a source has yet to take."""

import hashlib
import time
from fnmatch import fnmatchcase
from pathlib import Path

from django.utils.translation import gettext as _

from connections.models import Source
from connections.systems import registry
from connections.systems.base import Failure, Files, Listed
from core.errors import quoted
from tags.store.ids import NOT_TEXT

SETTLE_SECONDS = 2.0
_UNFINISHED = (".partial", ".part", ".filepart", ".tmp", ".crdownload")


class Inbox:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._files: Files = registry.opened(source.connection)
        self._folder, _slash, self._pattern = source.path.rpartition("/")

    def matching(self) -> list[Listed]:
        """In the order of their names. What is hidden or being uploaded is passed over."""
        return sorted(
            each
            for each in self._files.list(self._folder)
            if fnmatchcase(name := each.name.rpartition("/")[2], self._pattern)
            if not (
                name.startswith((".", "~$")) or name.endswith(_UNFINISHED) or NOT_TEXT.search(name)
            )
        )

    def changed(self) -> list[Listed]:
        taken = dict(self._source.files.values_list("name", "stamp"))
        return [each for each in self.matching() if taken.get(each.name) != each.stamp]

    def fetch(self, file: Listed, to: Path) -> str:
        """Returns its digest. Half a file could pass for a whole one, so it must be at rest."""
        if (age := time.time() - file.modified) < SETTLE_SECONDS:
            time.sleep(SETTLE_SECONDS - max(age, 0))
        self._files.fetch(file.name, to)
        if file.modified and file not in self.matching():
            raise Failure(
                _("%s is still being written. The next run takes it.") % quoted(file.name)
            )
        with to.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
