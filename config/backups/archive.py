"""A backup's file: a line with its format, a Zstandard stream, and the BLAKE3 digest of both."""

import re
import shutil
from pathlib import Path

import pyarrow as pa
from blake3 import blake3
from django.utils.translation import gettext as _

from config.errors import Refusal
from config.files import replacing

FORMAT = 1
_HEAD = re.compile(rb"Bitsift backup, format (\d{1,6})\n")
_DIGEST_BYTES = 32


def pack(database: Path, path: Path) -> None:
    packed = database.with_suffix(".zst")
    with database.open("rb") as plain, pa.output_stream(packed, compression="zstd") as stream:
        shutil.copyfileobj(plain, stream)
    head = b"Bitsift backup, format %d\n" % FORMAT
    # Only for its owner: it holds every user, and the staff's password hashes.
    with replacing(path, 0o600) as out, packed.open("rb") as body:
        out.write(head)
        shutil.copyfileobj(body, out)
        out.write(blake3(head).update_mmap(packed).digest())


def may_replace(path: Path) -> bool:
    """Only an empty file or an earlier backup, so that a slip of the name loses nothing."""
    with path.open("rb") as file:
        return not (start := file.read(40)) or bool(_HEAD.match(start))


def unpack(path: Path, database: Path) -> None:
    with pa.memory_map(str(path)) as file:
        whole = file.read_buffer()
        if not (head := _HEAD.match(whole[:40].to_pybytes())):
            raise Refusal(_("This is not a backup that `bitsift backup` made."))
        if int(head[1]) > FORMAT:
            raise Refusal(_("This backup is from a newer Bitsift. Upgrade, then restore it."))
        digested, digest = whole[:-_DIGEST_BYTES], whole[-_DIGEST_BYTES:].to_pybytes()
        if blake3(memoryview(digested).cast("B")).digest() != digest:
            raise _damaged()
        body = pa.input_stream(digested[head.end() :], compression="zstd")
        with body, database.open("wb") as out:
            while block := _read(body):
                out.write(block)


def _read(stream: pa.NativeFile) -> bytes:
    try:
        return stream.read(1 << 20)
    except OSError:
        raise _damaged() from None


def _damaged() -> Refusal:
    return Refusal(_("This backup is cut off or altered. Copy it again, or use another."))
