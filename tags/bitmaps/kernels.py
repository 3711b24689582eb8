"""The four operations for the embedded engine's inner loop, which allocates no chunk.

An operand is all of a chunk's words or, when it is sparse, only the filled ones. Each function
writes a dense result into `out`. Only `either` and `differ` may be given `out` as their first.
"""

import numpy as np

from tags.bitmaps.bits import WORD, WORDS, Bits, Filled, Words

Operand = Words | Filled


def both(a: Operand, b: Operand, out: Words) -> Operand:
    if isinstance(a, Filled):
        return Filled(a.at, a.words & _dense(b, out)[a.at])
    if isinstance(b, Filled):
        return Filled(b.at, b.words & a[b.at])
    return np.bitwise_and(a, b, out)


def without(a: Operand, b: Operand, out: Words) -> Operand:
    if isinstance(a, Filled):
        return Filled(a.at, a.words & ~_dense(b, out)[a.at])
    if isinstance(b, Filled):
        out[:] = a
        out[b.at] &= ~b.words
        return out
    return np.bitwise_and(a, np.invert(b, out), out)


def either(a: Operand, b: Operand, out: Words) -> Operand:
    return _joined(np.bitwise_or, a, b, out)


def differ(a: Operand, b: Operand, out: Words) -> Operand:
    return _joined(np.bitwise_xor, a, b, out)


def _joined(operation: np.ufunc, a: Operand, b: Operand, out: Words) -> Words:
    if not isinstance(b, Filled):
        return operation(_dense(a, out), b, out)
    if (dense := _dense(a, out)) is not out:
        out[:] = dense
    out[b.at] = operation(out[b.at], b.words)
    return out


def size(operand: Operand) -> int:
    words = operand.words if isinstance(operand, Filled) else operand
    return int(np.add.reduce(np.bitwise_count(words), dtype=np.uint32))


def kept(operand: Operand) -> Bits:
    """A copy that outlives the scratch space."""
    return Bits(
        _dense(operand, np.empty(WORDS, WORD)) if isinstance(operand, Filled) else operand.copy()
    )


def _dense(operand: Operand, out: Words) -> Words:
    if not isinstance(operand, Filled):
        return operand
    out.view(np.uint8).fill(0)
    out[operand.at] = operand.words
    return out
