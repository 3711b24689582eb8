"""How texts are compared, many at a time. Import it late: it loads pyarrow."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers
from tags.query.names import name_key
from tags.query.program import TextTest

# Neither NFKC nor case folding alters these beyond lowering: most Latin, Cyrillic and CJK letters.
_PLAIN = "^[ -~À-Þà-įĴ-ľŁ-ňŊ-žЀ-џぁ-ゖァ-ー가-힣\u4e00-\u9fff]*$"
_SPACES = " \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f"
# What a hash leaves out. Stored indexes depend on these two, so they must not change.
_DASHES_AND_MARKS = r"[\x{200b}-\x{2015}\x{202a}-\x{202e}\x{2060}-\x{2069}\x{2212}\x{feff}]"
_PUNCTUATION = bytes(octet for octet in range(1, 128) if not chr(octet).isalnum())
_KERNELS = {
    TextTest.CONTAINS: pc.match_substring,
    TextTest.STARTS: pc.starts_with,
    TextTest.ENDS: pc.ends_with,
}
_NUL = pa.scalar("\0", pa.string())


def keys(texts: pa.Array) -> pa.Array:
    """The `name_key` of each."""
    if buffers(texts)[1].isascii():
        return pc.ascii_trim(pc.ascii_lower(texts), _SPACES)
    lowered = pc.ascii_trim(pc.utf8_lower(texts), _SPACES)
    odd = pc.invert(pc.match_substring_regex(texts, _PLAIN))
    folded = map(name_key, texts.filter(odd).to_numpy(zero_copy_only=False))
    return pc.replace_with_mask(lowered, odd, pa.array(folded, pa.string()))


def hashes(keys: pa.Array) -> Integers:
    """The CRC-32 of each key without spaces and punctuation, so that of a phone number's digits."""
    joined = _joined(keys)
    if b"\xe2" in joined or b"\xef" in joined:  # With which those marks begin.
        joined = _joined(pc.replace_substring_regex(keys, _DASHES_AND_MARKS, ""))
    if len(each := joined.translate(None, _PUNCTUATION).split(b"\0")) > max(len(keys), 1):
        return hashes(pc.replace_substring(keys, "\0", ""))  # Only what is looked for can have one.
    return np.fromiter(map(zlib.crc32, each), np.int64, len(keys))


def passing(keys: pa.ChunkedArray, test: TextTest, wanted: str) -> NDArray[np.bool_]:
    """Whether each key contains, starts with or ends with `wanted`, which is not empty."""
    return _KERNELS[test](keys, wanted).to_numpy()


def _joined(keys: pa.Array) -> bytes:
    whole = pa.ListArray.from_arrays(pa.array([0, len(keys)], pa.int32()), keys)
    return buffers(pc.binary_join(whole, _NUL))[1]
