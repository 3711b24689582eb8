"""Looking at the tables directly."""

from django.db import connection

from core.database import execute
from tags.bitmaps import codecs, periods
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, SPAN
from tags.bitmaps.valued import TextBlock
from tags.models import Blob, Chunk, Pin, Target, Trace
from tags.store import tail

_TABLES = ("chunk", "blob", "trace", "pin", "hold", "change", "target", "choice", "segment")


def everything():
    """Every row but the dictionary's, which a failed write may fill."""
    return {table: set(execute(f"SELECT * FROM tags_{table}")) for table in _TABLES}


def digests(model):
    return {bytes(digest) for digest in model.objects.values_list("digest", flat=True)}


def bits_of(row):
    blob = Blob.objects.get(digest=row.digest)
    base = bits_of(Blob(digest=blob.base)) if blob.base else NONE
    return codecs.decode(codecs.Encoded(blob.codec, bytes(blob.data)), base)


def texts():
    """Those in any blob, whatever refers to it."""
    return {text for row in Blob.objects.filter(codec="text") for text in texts_in(bytes(row.data))}


def texts_in(block):
    return TextBlock.from_bytes(block).values().to_pylist()


def occurrences():
    """Each one, folded or not: its event's name, position, day, time, key and properties."""
    names, found = dict(Target.objects.values_list("pk", "name")), []
    blocks = [
        (row.target, row.part, row.number, bits_of(row))
        for row in Chunk.objects.filter(part__range=(periods.ROWS, periods.ROWS + periods.WEEK))
    ]
    for source, head in tail.heads().items():
        blocks += [(*source, *each) for each in tail.read(source, head.digest).blocks.items()]
    for target, part, number, block in blocks:
        for row in block.values().to_pylist():
            held = {k[1:]: v for k, v in row.items() if k.startswith(".") and v is not None}
            place = names[target], number * SPAN + row["user"], periods.day_of(part)
            found.append((*place, row["at"], row.get("key"), held))
    return found


def all_rows():
    """Those in any blob, whatever refers to it, as text. Blocks are compressed."""
    blocks = [bits_of(row).values().to_pylist() for row in Blob.objects.filter(codec="rows")]
    return str([blocks, [bytes(row.data) for row in Blob.objects.filter(codec=codecs.TAIL_CODEC)]])


def all_but_blobs():
    """The rows of every other table, as text."""
    tables = set(connection.introspection.table_names()) - {"tags_blob"}
    return str([execute(f'SELECT * FROM "{table}"') for table in sorted(tables)])


def traced(change, target):
    """The positions in the change's record for a target, by part."""
    found = {}
    for row in Trace.objects.filter(change=change, target=target):
        found.setdefault(row.part, set()).update(positions_of(row.number, bits_of(row)).tolist())
    return found


def assert_sound():
    """No bytes are missing or left over, and each chunk's row describes its bytes."""
    used = digests(Chunk) | digests(Trace) | digests(Pin)
    bases = {
        bytes(own): bytes(base)
        for own, base in Blob.objects.exclude(base=None).values_list("digest", "base")
    }
    while more := {bases[own] for own in used if own in bases} - used:
        used |= more
    assert digests(Blob) == used
    for row in Chunk.objects.filter(number__gte=0):
        offsets = bits_of(row).offsets()
        assert (row.size, row.span) == (len(offsets), offsets[-1] + 1)
