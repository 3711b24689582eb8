"""Redis strings as SETBIT builds them: offset 0 is the top bit of the first byte."""

import numpy as np

from tags.bitmaps.bits import SPAN, WORD, Bits

CHUNK_BYTES = SPAN // 8
MAX_BYTES = 2**32 // 8  # SETBIT takes offsets below 2^32.
_MIRRORED = bytes(int(f"{octet:08b}"[::-1], 2) for octet in range(256))


def from_string(piece: bytes) -> Bits:
    """From one chunk's part of a string, which may end early."""
    return Bits(np.frombuffer(piece.translate(_MIRRORED).ljust(CHUNK_BYTES, b"\0"), WORD)).fastest()


def to_string(bits: Bits) -> bytes:
    """One chunk's part of a string, up to its last set bit."""
    return bits.as_words().tobytes()[: (bits.span + 7) // 8].translate(_MIRRORED)
