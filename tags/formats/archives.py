"""Unpacking a gzip file, or a ZIP of one file."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from django.utils.translation import gettext as _

from core.errors import Refusal, TooLarge, listing, quoted
from tags.formats.source import GZIP, MAX_EXPANSION, ZIP, Joined, Source

ENDINGS = (".gz", ".zip")
_EMPTY_ZIP = b"PK\x05\x06"
_FIRST_NAME = 30  # Where in a ZIP the name of its first member begins.
_OF_WORKBOOKS = ("[content_types].xml", "_rels/", "docprops/", "xl/", "mimetype", "meta-inf/")
# What file managers and Spark leave beside a file.
_LITTER = re.compile(r"\..*|__macosx|thumbs\.db|desktop\.ini|_success|_(committed|started)_\d+")
_ENCRYPTED = 1
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


def is_packed(source: Source) -> bool:
    """A workbook is a ZIP too, but is read as it is."""
    if not source.start.startswith((ZIP, _EMPTY_ZIP)):
        return source.start.startswith(GZIP)
    try:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            names = archive.namelist()
    except (*_DAMAGE, ValueError, OSError):
        if source.suffix not in ("", ".zip"):
            return False
        names = [source.start[_FIRST_NAME:][:100].decode("latin-1")]
    return not any(name.lower().replace("\\", "/").startswith(_OF_WORKBOOKS) for name in names)


def unpack(source: Source, path: Path, limit: int) -> str:
    """Write what it holds to `path`, and return what that is called."""
    gzipped = source.start.startswith(GZIP)
    with source.open() as stream, path.open("wb") as out:
        try:
            if gzipped:
                with gzip.open(stream) as packed:
                    _copy(packed, out, limit, source)
                return source.name[:-3] if source.suffix == ".gz" else source.name
            with zipfile.ZipFile(stream) as archive:
                member = _only_member(archive, source)
                if member.file_size > limit:
                    raise _swollen(source)
                with archive.open(member) as file:
                    _copy(file, out, limit, source)
                return _path_of(member).name
        except (*_DAMAGE, ValueError):
            if gzipped:
                cause = _("The gzip file %s is cut off or damaged. Fetch it again.")
            else:
                cause = _("The ZIP file %s is cut off or damaged. Fetch it again.")
            raise Refusal(cause % quoted(source.name)) from None


def _only_member(archive: zipfile.ZipFile, source: Source) -> zipfile.ZipInfo:
    members, name = list(filter(_is_content, archive.infolist())), quoted(source.name)
    if not members:
        raise Refusal(_("The ZIP file %s holds no file. Check that it is the right one.") % name)
    if min(each.header_offset for each in archive.infolist()) > 0:
        raise Joined(source.name)  # Only the last would be read.
    if len(members) > 1:
        cause = _(
            "The ZIP file %(name)s holds %(count)s files: %(files)s. Unpack it, and import them one"
            " at a time."
        )
        some = [*(quoted(each.filename) for each in members[:5]), *["…"] * (len(members) > 5)]
        raise Refusal(cause % {"name": name, "count": f"{len(members):,}", "files": listing(some)})
    [member] = members
    if member.header_offset < 0:
        raise zipfile.BadZipFile
    if member.flag_bits & _ENCRYPTED:
        raise Refusal(_("The ZIP file %s has a password. Unpack it yourself.") % name)
    # Python unpacks the other methods without a bound on the memory that one read takes.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        cause = _("The ZIP file %s is not compressed with Deflate. Unpack it yourself.")
        raise Refusal(cause % name)
    return member


def _is_content(member: zipfile.ZipInfo) -> bool:
    folder = member.filename.endswith(("/", "\\"))
    parts = [part.lower() for part in _path_of(member).parts if part != ".."]
    return not (folder or any(map(_LITTER.fullmatch, parts)))


def _path_of(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _copy(packed: IO[bytes] | gzip.GzipFile, out: IO[bytes], limit: int, source: Source) -> None:
    while block := packed.read(1 << 20):
        out.write(block)
        if out.tell() > limit:
            raise _swollen(source)


def _swollen(source: Source) -> TooLarge:
    cause = _("The file %(name)s unpacks to over %(times)s times its size. Unpack it yourself.")
    return TooLarge(cause % {"name": quoted(source.name), "times": MAX_EXPANSION})
