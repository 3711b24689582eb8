"""Finds the twins among stored IDs and suppresses them, and keeps the latest erasures for good."""

from collections import defaultdict
from typing import Any

from blake3 import blake3
from django.conf import settings
from django.db import migrations

from core.database import batches
from tags.bitmaps import codecs
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.store.match_keys import plain

FIRST_TEXT, ERASED, SUPPRESSED_TWINS = 2**32, -6, -8


def upgrade(apps: Any, schema_editor: Any) -> None:
    def table(name: str) -> Any:
        return apps.get_model("tags", name).objects.using(schema_editor.connection.alias)

    families = _families(table("Identifier"), _note_plain(table("Identifier"), schema_editor))
    twins = table("Twin")
    twins.bulk_create([twins.model(at, max(each)) for each in families for at in each], 5000)
    for tag in table("Target").filter(suppress=True) if families else ():
        members = set(_read(table, tag.pk))
        others = [at for each in families if each & members for at in each - members]
        _write(table, SUPPRESSED_TWINS, tag.pk, Bitmap.of(others))

    if erased := _read(table, ERASED):
        # The key under which the text IDs among them are stored already.
        key = blake3(settings.SECRET_KEY.encode(), derive_key_context="erased IDs").digest()
        table("TombstoneKey").create(pk=1, key=key)
        digests = (blake3(str(at).encode(), key=key).digest(16) for at in erased if at < FIRST_TEXT)
        tombstones = table("Tombstone")
        tombstones.bulk_create([tombstones.model(each, change=0) for each in digests], 5000)


def _note_plain(identifiers: Any, schema_editor: Any) -> dict[str, set[int]]:
    odd, last = defaultdict(set), 0
    ordered = identifiers.order_by("pk").values_list("pk", "text")
    while rows := list(ordered.filter(pk__gt=last)[:20_000]):
        last = rows[-1][0]
        found = [(simple, at) for at, text in rows if (simple := plain(text)) != text]
        with schema_editor.connection.cursor() as cursor:
            cursor.executemany("UPDATE tags_identifier SET plain = %s WHERE position = %s", found)
        for simple, at in found:
            odd[simple].add(at)
    return odd


def _families(identifiers: Any, odd: dict[str, set[int]]) -> list[set[int]]:
    for some in batches(odd, 5000):
        for text, at in identifiers.filter(text__in=some, plain=None).values_list("text", "pk"):
            odd[text].add(at)
    for text, family in odd.items():
        is_integer = text.isascii() and text.isdigit() and text == str(int(text))
        if is_integer and int(text) < FIRST_TEXT:
            family.add(int(text))
    return [family for family in odd.values() if len(family) > 1]


def _read(table: Any, target: int) -> list[int]:
    def bits(digest: bytes) -> Bits:
        blob = table("Blob").get(pk=digest)
        own = codecs.decode(codecs.Encoded(blob.codec, bytes(blob.data)))
        return own ^ bits(blob.base) if blob.base else own

    rows = table("Chunk").filter(target=target, part=0).values_list("number", "digest")
    return Bitmap((number, bits(digest)) for number, digest in rows).positions().tolist()


def _write(table: Any, target: int, part: int, users: Bitmap) -> None:
    for number, bits in users.chunks.items():
        encoded = codecs.encode(bits)
        table("Blob").get_or_create(digest=encoded.digest, defaults=encoded._asdict())
        place = {"target": target, "part": part, "number": number}
        table("Chunk").create(**place, digest=encoded.digest, size=len(bits), span=bits.span)


class Migration(migrations.Migration):
    dependencies = [("tags", "0006_tombstones_and_twins")]

    operations = [migrations.RunPython(upgrade)]
