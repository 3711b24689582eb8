"""How texts are compared, many at a time. Import it late: it loads pyarrow."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers
from tags.query.names import name_key

# Neither NFKC nor case folding alters these beyond what lowering ASCII does.
_PLAIN = r"^[\x20-\x7e\x{4e00}-\x{9fff}]*$"
_SPACES = " \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f"
# What a hash leaves out. Stored indexes depend on these two, so they must not change.
_DASHES_AND_MARKS = r"[\x{200b}-\x{2015}\x{202a}-\x{202e}\x{2060}-\x{2069}\x{2212}\x{feff}]"
_PUNCTUATION = bytes(octet for octet in range(1, 128) if not chr(octet).isalnum())


def keys(texts: pa.Array) -> pa.Array:
    """The `name_key` of each."""
    lowered = pc.ascii_trim(pc.ascii_lower(texts), _SPACES)
    if buffers(texts)[1].isascii():
        return lowered
    odd = pc.invert(pc.match_substring_regex(texts, _PLAIN))
    folded = map(name_key, texts.filter(odd).to_numpy(zero_copy_only=False))
    return pc.replace_with_mask(lowered, odd, pa.array(folded, pa.string()))


def hashes(keys: pa.Array) -> Integers:
    """The CRC-32 of each key without spaces and punctuation, so that of a phone number's digits."""
    joined = buffers(pc.binary_join_element_wise(keys, "", "\0"))[1]
    if not joined.isascii():
        bare = pc.replace_substring_regex(keys, _DASHES_AND_MARKS, "")
        joined = buffers(pc.binary_join_element_wise(bare, "", "\0"))[1]
    if len(each := joined.translate(None, _PUNCTUATION).split(b"\0")) > len(keys) + 1:
        return hashes(pc.replace_substring(keys, "\0", ""))  # Only what is looked for can have one.
    return np.fromiter(map(zlib.crc32, each), np.int64, len(keys))
