"""Whether a bitmap format can hold an audience's IDs."""

import re
from collections.abc import Iterator

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.bitmaps.bitmap import positions_of
from tags.exports.formats import FORMATS, Format
from tags.exports.frozen import FIRST_TEXT_CHUNK, Frozen
from tags.store import ids

_PLAIN = re.compile("[1-9][0-9]*")
_IDS_AT_ONCE = 50_000


def text_ids(frozen: Frozen) -> Iterator[list[str]]:
    """In batches, the audience's IDs other than plain integers below 2^32."""
    for number, bits in frozen.audience(FIRST_TEXT_CHUNK):
        positions = positions_of(number, bits)
        for start in range(0, len(positions), _IDS_AT_ONCE):
            yield ids.ids_at(positions[start : start + _IDS_AT_ONCE])


def refuse_unfit(frozen: Frozen, format: Format) -> None:
    if format.ids_below is None:
        return
    able, example = list(FORMATS.values()), None
    for text in (text for batch in text_ids(frozen) for text in batch):
        if not _holds(format, text):
            if len(still := [other for other in able if _holds(other, text)]) < len(able):
                able, example = still, text
            if not any(other.is_bitmap for other in able):
                break
    if example is not None:
        raise Refusal(
            _(
                "The %(format)s format holds only plain whole numbers below %(limit)s, and"
                " this audience has the ID %(id)s. Use one of: %(others)s."
            )
            % {
                "format": format.name,
                "limit": f"{format.ids_below:,}",
                "id": quoted(example),
                "others": ", ".join(other.name for other in able),
            }
        )


def _holds(format: Format, text: str) -> bool:
    limit = format.ids_below
    return limit is None or (bool(_PLAIN.fullmatch(text)) and int(text) < limit)
