"""A folder on this machine."""

import shutil
from pathlib import Path
from urllib.parse import unquote

from django.utils.translation import gettext as _

from connections.systems.base import Files, Listed
from connections.systems.paths import outside_data
from core.errors import Refusal, quoted
from core.files import replacing


class Folder(Files):
    @property
    def is_local(self) -> bool:
        return True

    def check(self) -> None:
        if self.host not in ("", "localhost") or not self.url.path.startswith("/"):
            raise Refusal(_("Write a folder with three slashes, as in file:///srv/exports."))
        self.allow_parameters()
        with self.failing():
            self._at("").mkdir(parents=True, exist_ok=True)

    def test(self) -> None:
        self.check()
        super().test()

    def list(self, folder: str) -> list[Listed]:
        with self.failing():
            inside = self._at(folder).iterdir() if self._at(folder).is_dir() else ()
            found = ((path.name, path.stat()) for path in inside if path.is_file())
            return [
                Listed(str(Path(folder, name)), f"{stat.st_size} {stat.st_mtime_ns}", stat.st_mtime)
                for name, stat in found
            ]

    def fetch(self, name: str, to: Path) -> None:
        with self.failing():
            shutil.copyfile(self._at(name), to)

    def publish(self, file: Path, name: str) -> None:
        with self.failing():
            (path := self._at(name)).parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as content, replacing(path) as out:
                shutil.copyfileobj(content, out)

    def _at(self, name: str) -> Path:
        root = outside_data(Path(unquote(self.url.path)))
        if not (path := outside_data(root / name)).is_relative_to(root):
            raise Refusal(_("%s is a link that leaves the connection's folder.") % quoted(name))
        return path
