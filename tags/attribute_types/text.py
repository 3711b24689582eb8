"""Text, kept as written in blocks beside a bitmap of who has any. See `tags.bitmaps.valued`."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from django.utils.translation import gettext_lazy as _

from core.errors import Refusal
from tags.attribute_types.base import AttributeType, Cells, Draft, Names, Parts, Texts, Values
from tags.bitmaps import valued
from tags.bitmaps.bits import NONE, SHIFT, Bits, Integers
from tags.bitmaps.valued import TextBlock
from tags.query.names import name_key

MAX_LENGTH = 1000
CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"  # An address may have tabs and line breaks.
_UNFIT = re.compile(f"{CONTROL}|[\ud800-\udfff]")


class TextType(AttributeType[str]):
    name, label = "text", _("text")
    hint = _("Names, addresses and phone numbers")
    keeps_text = True

    def read(self, text: str) -> str:
        """No refusal quotes the text, which may be private."""
        if len(text) > MAX_LENGTH:
            raise Refusal(_("The text has over %s characters. Shorten it.") % f"{MAX_LENGTH:,}")
        if _UNFIT.search(text):
            raise Refusal(_("The text holds a control character. Remove it."))
        if not name_key(text):
            raise Refusal(_("The text is empty. Fill it in, or clear the value."))
        return text

    def show(self, value: str) -> str:
        return value

    def suits(self, text: str) -> bool:
        return False

    def write(self, draft: Draft, name: str, values: Values[str]) -> None:
        import pyarrow as pa  # Late, since every command's start would pay for it.

        texts = pa.array(values.distinct, pa.string()).take(values.codes)
        draft.write_texts(name, values.positions, texts)

    def load(self, number: int, parts: Parts, names: Names) -> Values[str]:
        offsets, texts = joined(parts[part] for part in sorted(parts))
        coded = texts.dictionary_encode().combine_chunks()
        codes = coded.indices.to_numpy().astype(np.int64)
        return Values(offsets + (number << SHIFT), codes, coded.dictionary.to_pylist())

    def value_in(self, parts: Parts, names: Names) -> str:
        return joined(parts.values())[1][0].as_py()

    def cells(self, parts: Iterable[tuple[int, Bits]], names: Names, users: Bits) -> Cells:
        """It unpacks all the blocks that it is given, so give it few. They are ascending."""
        import pyarrow as pa  # Late, since every command's start would pay for it.

        blocks = [bits for _part, bits in parts if isinstance(bits, TextBlock)]
        if not (blocks and users):
            return pa.nulls(len(users), pa.string()).__getitem__
        return valued.texts_at(blocks, users.offsets()).__getitem__

    def is_consistent(self, parts: Parts, names: Names) -> bool:
        """Each user's text is in their own block, and the index is that of the texts."""
        from tags.query import text_keys  # Late, since every command's start would pay for it.

        hashes = [np.empty(0, np.int64)]
        for part in filter(valued.BLOCKS.__contains__, sorted(parts)):
            block = parts[part]
            ends = {valued.block_of(int(at)) for at in block.offsets()[[0, -1]]} if block else {}
            if not isinstance(block, TextBlock) or ends != {part}:
                return False
            hashes.append(text_keys.hashes(block.values(), folded=False))
        offsets = joined(parts[part] for part in sorted(parts))[0]
        index = {part: bits for part, bits in parts.items() if part and part not in valued.BLOCKS}
        return np.array_equal(offsets, parts.get(0, NONE).offsets()) and (
            valued.buckets(offsets, np.concatenate(hashes)) == index
        )


def joined(parts: Iterable[Bits]) -> tuple[Integers, Texts]:
    """The offsets and texts in those of these parts that are blocks. The texts come chunked."""
    import pyarrow as pa  # Late, since every command's start would pay for it.

    blocks: Sequence[TextBlock] = [bits for bits in parts if isinstance(bits, TextBlock)]
    offsets = np.concatenate([np.empty(0, np.int64), *(block.offsets() for block in blocks)])
    return offsets, pa.chunked_array([block.values() for block in blocks], pa.string())


TEXT = TextType()
