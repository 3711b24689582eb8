"""A folder on an SFTP server, whose host key must be the one that an admin has named."""

import io
import logging
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import paramiko
from django.utils.translation import gettext as _

from connections.systems import addresses
from connections.systems.base import SECONDS_TO_ANSWER, SECONDS_TO_CONNECT, Failure, Files, Listed
from core.errors import Refusal

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # It would log what it also raises.


class UnknownHostKey(Failure):
    fingerprint = ""


class _Expecting(paramiko.MissingHostKeyPolicy):
    """Asked before any password is sent, about a host that is not in `known_hosts`."""

    def __init__(self, fingerprint: str) -> None:
        self._expected = fingerprint

    def missing_host_key(self, client: paramiko.SSHClient, host: str, key: paramiko.PKey) -> None:
        if key.fingerprint == self._expected.rstrip("="):
            return
        cause = (
            _("The server's host key has changed to %s. Ask whoever runs it before you trust that.")
            if self._expected
            else _("The server's host key is %s. If that is right, put it in the URL as ?host_key=")
        )
        failure = UnknownHostKey(cause % key.fingerprint)
        failure.fingerprint = key.fingerprint
        raise failure


class Sftp(Files):
    errors = (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError)

    def check(self) -> None:
        self.allow_parameters("host_key")
        if not (self.host and self.url.username and (self.url.password or self._private_key())):
            raise Refusal(_("Write sftp://USER:PASSWORD@HOST/FOLDER, or give a private key."))
        self._private_key()

    def list(self, folder: str) -> list[Listed]:
        with self._session() as sftp, suppress(FileNotFoundError):
            return [
                Listed(
                    posixpath.join(folder, each.filename),
                    f"{each.st_size} {each.st_mtime}",
                    each.st_mtime or 0,
                )
                for each in sftp.listdir_attr(self._at(folder))
                if stat.S_ISREG(each.st_mode or 0)
            ]
        return []

    def fetch(self, name: str, to: Path) -> None:
        with self._session() as sftp:
            sftp.get(self._at(name), str(to), max_concurrent_prefetch_requests=64)

    def publish(self, file: Path, name: str) -> None:
        folder, own = posixpath.split(path := self._at(name))
        partial = posixpath.join(folder, f".{own}.partial")
        with self._session() as sftp:
            _make(sftp, folder)
            sftp.put(str(file), partial)
            with self.failing(in_doubt=True):
                try:
                    sftp.posix_rename(partial, path)
                except OSError:  # Only OpenSSH's extension replaces a file.
                    sftp.stat(partial)
                    with suppress(FileNotFoundError):
                        sftp.remove(path)
                    sftp.rename(partial, path)

    def _at(self, name: str) -> str:
        """`/~/out`, or no folder at all, begins where the user does."""
        return posixpath.join(unquote(self.url.path or "/~/").replace("/~/", "./", 1), name)

    def _private_key(self) -> paramiko.PKey | None:
        if not (text := self.secrets.private_key):
            return None
        for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
            with suppress(paramiko.SSHException, ValueError, IndexError):
                return kind.from_private_key(io.StringIO(text.strip() + "\n"))
        cause = _("The private key cannot be read. Give a whole one, without a passphrase.")
        raise Refusal(cause, field="private_key")

    @contextmanager
    def _session(self) -> Iterator[paramiko.SFTPClient]:
        addresses.check(self.host)
        with self.failing(), paramiko.SSHClient() as client:
            if not (expected := self.parameters.get("host_key", "")):
                client.load_system_host_keys()
            client.set_missing_host_key_policy(_Expecting(expected))
            client.connect(
                self.host,
                self.port or 22,
                unquote(self.url.username or ""),
                unquote(self.url.password or "") or None,
                self._private_key(),
                timeout=SECONDS_TO_CONNECT,
                channel_timeout=SECONDS_TO_ANSWER,
                allow_agent=False,
                look_for_keys=False,
            )
            with client.open_sftp() as sftp:
                sftp.sock.settimeout(SECONDS_TO_ANSWER)
                yield sftp


def _make(sftp: paramiko.SFTPClient, folder: str) -> None:
    try:
        sftp.stat(folder)
    except FileNotFoundError:
        _make(sftp, posixpath.dirname(folder))
        sftp.mkdir(folder)
