"""A chunk as bytes: its stored forms, which docs/architecture.md describes, and Redis strings."""

import json
from typing import NamedTuple

import numpy as np
from blake3 import blake3
from pyroaring import BitMap

from tags.bitmaps import valued
from tags.bitmaps.bits import MOST_AS_ROARING, NONE, SPAN, WORD, WORDS, Bits
from tags.bitmaps.rows import RowBlock

WORDS_CODEC, ROARING_CODEC, JSON_CODEC = "words", "roaring", "int64-json"
PATCH_CODEC, SUBSET_CODEC = "patch", "subset"
TAIL_CODEC = "tail"  # See `tags.store.tail`, which alone decodes it.
_VALUED = valued.CODECS | {RowBlock.codec: RowBlock}
_DIGEST_BYTES = 16


class Encoded(NamedTuple):
    codec: str
    data: bytes

    @property
    def digest(self) -> bytes:
        return blake3(self.data, derive_key_context=self.codec).digest(_DIGEST_BYTES)

    @property
    def base(self) -> bytes | None:
        """The digest of the blob that this one builds on, if any."""
        building = self.codec in (PATCH_CODEC, SUBSET_CODEC, TAIL_CODEC)
        return base if building and any(base := self.data[:_DIGEST_BYTES]) else None


def encode(bits: Bits, *, as_json: bool = False) -> Encoded:
    if isinstance(bits, valued.ValuedBits):
        return Encoded(bits.codec, bits.to_bytes())
    if as_json:
        return Encoded(JSON_CODEC, json.dumps(signed_words(bits), separators=(",", ":")).encode())
    if len(bits) > MOST_AS_ROARING:
        return Encoded(WORDS_CODEC, bits.as_words().tobytes())
    compact = bits.as_roaring().copy()
    compact.run_optimize()
    return Encoded(ROARING_CODEC, compact.serialize())


def patch(base: bytes, flipped: Bits) -> Encoded:
    """The chunk with the digest `base`, but for a few offsets."""
    return Encoded(PATCH_CODEC, base + flipped.as_roaring().serialize())


def subset(base: bytes, whole: Bits, bits: Bits) -> Encoded:
    """Some of `whole`, the chunk with the digest `base`, in one bit for each of its offsets."""
    return Encoded(SUBSET_CODEC, base + np.packbits(bits.holds(whole.offsets())).tobytes())


def decode(encoded: Encoded, base: Bits = NONE) -> Bits:
    """Without its `base`, a patch gives the offsets that it flips, and a subset none."""
    if encoded.codec == PATCH_CODEC:
        return base ^ Bits(BitMap.deserialize(encoded.data[_DIGEST_BYTES:]))
    if encoded.codec == SUBSET_CODEC:
        flags = np.unpackbits(
            np.frombuffer(encoded.data[_DIGEST_BYTES:], np.uint8), count=len(base)
        )
        return Bits.of(base.offsets()[flags.view(np.bool_)])
    if encoded.codec == WORDS_CODEC:
        return Bits(np.frombuffer(encoded.data, WORD))
    if encoded.codec == ROARING_CODEC:
        return Bits(BitMap.deserialize(encoded.data))
    if encoded.codec in _VALUED:
        return _VALUED[encoded.codec].from_bytes(encoded.data)
    filled = json.loads(encoded.data)
    words = np.zeros(WORDS, "<i8")
    words[list(map(int, filled))] = list(map(int, filled.values()))
    return Bits(words.view(WORD))


def signed_words(bits: Bits, first_word: int = 0) -> dict[str, str]:
    """The words that are not zero, by number, as decimal strings: JSON numbers lose digits."""
    words = bits.as_words().view("<i8")
    filled = np.flatnonzero(words)
    numbers = map(str, (filled + first_word).tolist())
    return dict(zip(numbers, map(str, words[filled].tolist()), strict=True))


CHUNK_BYTES = SPAN // 8
MAX_BYTES = 2**32 // 8  # SETBIT takes offsets below 2^32.
_MIRRORED = bytes(int(f"{octet:08b}"[::-1], 2) for octet in range(256))


def from_string(piece: bytes) -> Bits:
    """From one chunk's part of a string, which may end early.

    As SETBIT builds it, offset 0 is the top bit of the first byte.
    """
    return Bits(np.frombuffer(piece.translate(_MIRRORED).ljust(CHUNK_BYTES, b"\0"), WORD)).fastest()


def to_string(bits: Bits) -> bytes:
    """One chunk's part of a string, up to its last set bit."""
    return bits.as_words().tobytes()[: (bits.span + 7) // 8].translate(_MIRRORED)
